"""The page of `utterly route`: each ticket's text, with its likeliest topics and evidence."""

import re
from collections.abc import Sequence

from utterly.reports.colours import Colours, colours_for
from utterly.reports.markup import Content, Html, count, own_text, page, table, tag, unfamiliar_mark
from utterly_runtime.evidence import ExplainedTicket
from utterly_runtime.text.cleaning import word_in_any_script
from utterly_runtime.tickets.records import Article, Topic


def tickets_page(results: Sequence[ExplainedTicket]) -> str:
    colours = colours_for((topic.label for topic in result.topics) for result in results)
    rows = (
        tag(
            "tr",
            tag("td.who", own_text(number if result.id is None else result.id)),
            tag("td.said", own_text(_with_evidence(result))),
            tag(
                "td.name",
                unfamiliar_mark(result.unfamiliar),
                (_topic(topic, colours) for topic in result.topics),
            ),
        )
        for number, result in enumerate(results, 1)
    )
    key = (" The first topic rests most on the ", tag("mark", "highlighted"), " words.")
    return page(
        "Ticket report",
        (f"{count(len(results), 'ticket')}, routed by model {results[0].model}.", key),
        tag("section", table(("Ticket", "Text, as cleaned", "Topics"), rows)),
    )


def _with_evidence(result: ExplainedTicket) -> Content:
    words = {span.word for span in result.evidence[result.topics[0].label]}
    parts = re.split(f"({word_in_any_script().pattern})", result.text)
    return (tag("mark", part) if part.lower() in words else part for part in parts)


def _topic(topic: Topic, colours: Colours) -> Html:
    score = tag("small", f"{topic.score:.2f}")
    chip = tag(f"span.chip.{colours[topic.label]}", own_text(topic.label), score)
    return tag("div", chip, map(_article, topic.articles))


def _article(article: Article) -> Html:
    is_web = article.url.lower().startswith(("https://", "http://"))
    return tag("div", tag("a", own_text(article.title), href=article.url if is_web else None))
