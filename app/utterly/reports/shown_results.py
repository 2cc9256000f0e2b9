"""Results as they look in a terminal."""

from rich.console import Group
from rich.text import Text

from utterly.reports.clock import start_times
from utterly.terminal import plain, table
from utterly_runtime.calls.records import CallResult, UtteranceResult
from utterly_runtime.tickets.records import TicketResult

_UNFAMILIAR = Text(" (unfamiliar)", "yellow")


def show_model(id: str | None) -> Group:
    """A server that was exported by an earlier release does not name its model."""
    return Group(plain(f"Model {id}", "dim"), "") if id else Group()


def show_call(result: CallResult) -> Group:
    title = plain("Call" if result.id is None else f"Call {result.id}", "bold")
    if result.scores:
        title += Text(": ") + (show_labels(result) or Text("no label"))
    title += _UNFAMILIAR if result.unfamiliar else Text()
    times = start_times(result.utterances)
    timed = any(times)
    utterances = table(*["Time"] * timed, "Speaker", "Text", "Labels")
    for said, time in zip(result.utterances, times, strict=True):
        utterances.add_row(
            *[time] * timed, plain(said.speaker), plain(said.text), show_labels(said)
        )
    return Group(title, utterances, "")


def show_labels(result: CallResult | UtteranceResult) -> Text:
    likeliest_first = sorted(result.labels, key=lambda label: -result.scores[label])
    return plain(", ".join(f"{name} {result.scores[name]:.2f}" for name in likeliest_first), "cyan")


def show_ticket(result: TicketResult) -> Group:
    title = plain("Ticket" if result.id is None else f"Ticket {result.id}", "bold")
    title += _UNFAMILIAR if result.unfamiliar else Text()
    has_articles = any(topic.articles for topic in result.topics)
    topics = table("Topic", "Score", *["Articles"] * has_articles)
    for topic in result.topics:
        articles = Group(*(plain(f"{each.title}: {each.url}") for each in topic.articles))
        topics.add_row(plain(topic.label, "cyan"), f"{topic.score:.2f}", *[articles] * has_articles)
    text = map(plain, result.text.splitlines())
    keywords = [plain(f"Keywords: {', '.join(result.keywords)}")] if result.keywords else []
    return Group(title, *text, topics, *keywords, "")
