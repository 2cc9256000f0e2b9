"""The page of `utterly overview`."""

from collections.abc import Iterator, Sequence
from importlib.resources import files

from utterly.overviews.counts import NO_LABEL, UNFAMILIAR, Counts, Subject
from utterly.overviews.examples import Examples
from utterly.overviews.panels import Panels
from utterly.overviews.summary import Overview
from utterly.overviews.trends import changes_section, labels_over_time, volume_plot
from utterly.overviews.wording import days_name, label_name, only_in_the_counts, percent, span_name
from utterly.reports.markup import Content, Html, bar, count, own_text, page, table, tag

_UNFOLDED, _MOST_LABELS = 20, 500
_VALUES_UNFOLDED, _MOST_VALUES = 12, 200
_LABELS_OF_A_VALUE = 3
_LONGEST_VALUE = 80


def overview_page(overview: Overview, examples: Examples) -> str:
    panels, has_trend = Panels(examples, overview.noun), len(overview.periods) > 1
    sections = [
        tag(
            "section",
            tag("div.figures", _figures(overview, panels)),
            volume_plot(overview) if has_trend else None,
            (tag("p.note", own) for own in overview.notes),
        ),
        changes_section(overview, panels) if has_trend else None,
        _labels(overview, panels),
        labels_over_time(overview, panels) if has_trend else None,
        *(_split(overview, name, values, panels) for name, values in overview.splits.items()),
        tag("footer.faint", _method(overview)),
    ]
    days = overview.days and f"{days_name(*overview.days)}. "
    return page(
        f"Overview of {overview.noun}s",
        (
            days,
            tag("span.hint", "Select an underlined number, or a point in a plot, for examples."),
        ),
        sections,
        panels.made,
        style=files(__package__).joinpath("style.css").read_text(),
    )


def _figures(overview: Overview, panels: Panels) -> Iterator[Html]:
    whole, noun, unit = overview.whole, overview.noun, overview.unit
    yield tag("div", tag("b", f"{whole.total:,}"), f"{noun}s" if whole.total != 1 else noun)
    if overview.comparisons and unit != "day":  # an export seldom ends at midnight
        latest = overview.comparisons[0]
        now, before = latest.after[-1], latest.before[-1]
        growth = f"{now.counts.total / before.counts.total - 1:+z.0%}".replace("-", "\u2212")
        against = "the one before" if (now.first - before.last).days == 1 else span_name([before])
        yield tag(
            "div",
            tag("b", f"{now.counts.total:,}"),
            f"in the last whole {unit}, {growth} on {against}",
        )
    labels = len(whole.subjects.keys() - {NO_LABEL, UNFAMILIAR})
    yield tag("div", tag("b", f"{labels:,}"), "labels" if labels != 1 else "label")
    if whole.judged:
        share = tag("a", percent(whole.share(UNFAMILIAR)), href=panels.link(whole, UNFAMILIAR))
        yield tag("div", tag("b", share), "unfamiliar to the model")


def _labels(overview: Overview, panels: Panels) -> Html:
    whole, labels = overview.whole, overview.whole.labels()
    shown = labels[:_MOST_LABELS]
    quotes = [panels.quotes(whole, one)[0].text for one in shown]
    rows = [
        tag(
            "tr",
            tag("td.name", label_name(label)),
            tag(
                "td.number", tag("a", f"{whole.subjects[label]:,}", href=panels.link(whole, label))
            ),
            tag("td.number", percent(whole.share(label))),
            tag("td.length", bar(whole.subjects[label] / whole.subjects[labels[0]])),
            tag("td.quote", tag("div", own_text(quote))) if any(quotes) else None,
        )
        for label, quote in zip(shown, quotes, strict=True)
    ]
    numbers = (tag("th.number", own) for own in (f"{overview.noun.capitalize()}s", "Share"))
    headers = ["Label", *numbers, "", *[tag("th.quote", "For example")] * any(quotes)]
    return tag(
        "section.ranking",
        tag("h2", f"What the {overview.noun}s were about"),
        _folded(headers, rows, _UNFOLDED, len(labels), "label"),
    )


def _split(
    overview: Overview, column: str, values: Sequence[tuple[str | None, Counts]], panels: Panels
) -> Html:
    has_unfamiliar = bool(overview.whole.judged)

    def row(value: str | None, counts: Counts) -> Html:
        name = tag("i", "Not given") if value is None else own_text(value[:_LONGEST_VALUE])

        def share(label: Subject) -> Html:
            link = panels.link(counts, label, (own_text(column), ": ", name))
            return tag("a", percent(counts.share(label)), href=link)

        commonest = (
            tag("div", tag("span", label_name(own)), share(own), bar(counts.share(own) or 0))
            for own in counts.labels()[:_LABELS_OF_A_VALUE]
        )
        return tag(
            "tr",
            tag("td.name", name),
            tag("td.number", f"{counts.total:,}"),
            tag("td", tag("div.commonest", commonest)),
            tag("td.number", share(UNFAMILIAR)) if has_unfamiliar else None,
        )

    headers = [
        tag("th", own_text(column)),
        tag("th.number", f"{overview.noun.capitalize()}s"),
        "Commonest labels",
        *[tag("th.number", "Unfamiliar")] * has_unfamiliar,
    ]
    rows = [row(*own) for own in values[:_MOST_VALUES]]
    return tag(
        "section.split",
        tag("h2", "By ", own_text(column)),
        _folded(headers, rows, _VALUES_UNFOLDED, len(values), "value"),
    )


def _folded(
    headers: Sequence[Content], rows: Sequence[Html], unfolded: int, total: int, noun: str
) -> Iterator[Html]:
    yield table(headers, rows[:unfolded])
    if rest := rows[unfolded:]:
        summary = tag("summary", count(len(rest), f"more {noun}"))
        yield tag("details", summary, table(headers, rest))
    if total > len(rows):
        yield tag("p.faint", only_in_the_counts(total - len(rows), noun))


def _method(overview: Overview) -> Iterator[Content]:
    whole, noun = overview.whole, overview.noun
    models = f" ({', '.join(overview.models)})" if overview.models else ""
    yield f"A model gave these labels{models}, and it makes mistakes. "
    if noun == "ticket":
        yield "A ticket counts under its likeliest topic. "
    elif whole.subjects.total() - whole.subjects[UNFAMILIAR] > whole.total:
        yield "A call may have several labels, so shares add up to over 100%. "
    if whole.judged:
        yield f"An unfamiliar {noun} is like nothing that the model learnt from. "
        yield "It is also counted under the label that it was given. "
    if overview.comparisons:
        yield "A change is listed only if it passes a test that allows for the number of labels. "
    if overview.periods:
        yield (
            "Dates are from the column ",
            tag("i", own_text(", ".join(overview.date_columns))),
            ".",
        )
    else:
        yield "The results have no dates, so there is no trend."
