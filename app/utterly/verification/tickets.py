"""Verifies `tickets`."""

from collections.abc import Iterable, Iterator

from utterly.batch.chunks import results_of
from utterly.examples import example_tickets
from utterly.loading import load
from utterly.verification.agreement import TOLERANCES, Agreement
from utterly_client import Client
from utterly_runtime import wire
from utterly_runtime.bundle import Bundle
from utterly_runtime.tickets.packing import PART_WORDS
from utterly_runtime.tickets.records import FeatureValue, Ticket, TicketResult
from utterly_runtime.tickets.settings import TicketSettings


def probe_tickets(bundle: Bundle) -> list[Ticket]:
    """The examples' texts with this bundle's own features, and one that is read in parts."""
    schema = bundle.settings("tickets", TicketSettings).features
    values: dict[str, tuple[FeatureValue, ...]] = {f.name: f.knots for f in schema.continuous}
    values |= {f.name: f.categories for f in schema.categorical}
    texts = [ticket.text for ticket in example_tickets()]
    texts.append(" ".join(texts * (PART_WORDS // len(" ".join(texts).split()) + 1)))

    def features(share: float) -> dict[str, FeatureValue]:
        return {name: seen[int(share * len(seen))] for name, seen in values.items() if seen}

    tickets = [Ticket(text, features(index / len(texts))) for index, text in enumerate(texts)]
    return [*tickets, Ticket(texts[0])]


def verify_tickets(
    client: Client, bundle: Bundle, tickets: Iterable[Ticket], tolerance: float | None
) -> Iterator[Agreement]:
    model = load(bundle.path, "onnx")

    def both(chunk: list[Ticket]) -> Iterator[tuple[TicketResult, TicketResult]]:
        return zip(client.route(chunk), model.route(chunk), strict=True)

    # An answer does not say its precision, so the loosest is allowed.
    agreement = Agreement(wire.TICKETS, tolerance or TOLERANCES["fp16"])
    for served, own in results_of(both, tickets):
        _compare(agreement, served, own, model.settings)
    yield agreement


def _compare(
    agreement: Agreement, served: TicketResult, own: TicketResult, settings: TicketSettings
) -> None:
    agreement.records += 1
    agreement.require(served.text == own.text, "it cleans the text in another way")
    agreement.require(len(served.topics) == len(own.topics), "it has other topics")
    scores = {topic.label: topic.score for topic in own.topics}
    last = own.topics[-1].score
    for topic in served.topics:
        agreement.require(topic.label in settings.topics, f"{topic.label!r} is no topic here")
        # A topic that is not among the bundle's own may only have tied with the last of them.
        agreement.compare({topic.label: topic.score}, {topic.label: scores.get(topic.label, last)})
        articles = settings.articles.get(topic.label, ())
        agreement.require(topic.articles == articles, f"{topic.label!r} has other articles")
