"""Text and features in, topics out, on any engine."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from utterly_runtime.arrays import Float32, offsets_of
from utterly_runtime.bundle import Bundle
from utterly_runtime.engines.interface import BatchLimits
from utterly_runtime.errors import InputError
from utterly_runtime.evidence import ExplainedTicket
from utterly_runtime.prototypes import Prototypes, are_unfamiliar
from utterly_runtime.reopening import Reopenable
from utterly_runtime.tables.methods import RoutesTables
from utterly_runtime.text.cleaning import LINE_END, clean, words_of
from utterly_runtime.text.fields import Fields
from utterly_runtime.text.hashing import Spelling, plain
from utterly_runtime.text.readable import why_unreadable
from utterly_runtime.text.vectors import WordVectors
from utterly_runtime.tickets.evidence import explain_ticket
from utterly_runtime.tickets.features import FeatureEncoder, is_missing, named_features
from utterly_runtime.tickets.packing import PART_WORDS, PackedTickets, TicketEngine
from utterly_runtime.tickets.records import Ticket, TicketLike, TicketResult, Topic, as_tickets
from utterly_runtime.tickets.settings import TicketSettings

TOP_TOPICS = 3
KEYWORDS = 5

# Enough for batches of near-equal length, and few enough that their words stay small.
_TICKETS_AT_ONCE = 1024


@dataclass(frozen=True, slots=True)
class PreparedTicket:
    id: str | int | None
    text: str  # as cleaned
    words: list[str]  # none if the model reads no text
    continuous: Float32
    categorical: Float32
    fields: Fields


class _Part(NamedTuple):
    size: int
    ticket: int
    start: int


@dataclass(frozen=True)
class TicketModel(Reopenable, RoutesTables):
    settings: TicketSettings
    spell: Spelling
    vectors: WordVectors | None  # None: the model reads no text
    encoder: FeatureEncoder
    engine: TicketEngine
    bundle: Bundle
    prototypes: Prototypes | None

    def __repr__(self) -> str:
        return f"<TicketModel of {self.bundle.path}, in {self.engine.precision}>"

    def route(self, tickets: Iterable[TicketLike]) -> list[TicketResult]:
        """One result for each ticket, in order."""
        results = []
        for result in self.route_each(as_tickets(tickets)):
            if isinstance(result, InputError):
                raise result
            results.append(result)
        return results

    def explain(self, tickets: Iterable[TicketLike]) -> list[ExplainedTicket]:
        """The results of `route`, each with the words that its topics rest on."""
        records = list(as_tickets(tickets))
        pairs = zip(records, self.route(records), strict=True)
        return [explain_ticket(self, *pair) for pair in pairs]

    def route_each(self, tickets: Iterable[Ticket]) -> Iterator[TicketResult | InputError]:
        """In order, with a refused ticket's error in its place."""
        tickets = iter(tickets)
        while chunk := list(islice(tickets, _TICKETS_AT_ONCE)):
            prepared = self._prepare_each(chunk)
            good = [own for own in prepared if isinstance(own, PreparedTicket)]
            results = iter(self.answer(good) if good else ())
            yield from (own if isinstance(own, InputError) else next(results) for own in prepared)

    def why_unreadable(self, ticket: Ticket) -> str | None:
        """A model that reads text has never been trained without it, whatever the features."""
        if self.vectors:
            return why_unreadable(ticket.text)
        values = map(named_features(ticket).get, self.settings.features.names)
        if all(map(is_missing, values)):
            return "the ticket has none of the model's features"
        return None

    def _prepare_each(self, tickets: Sequence[Ticket]) -> Sequence[PreparedTicket | InputError]:
        try:
            return self.prepare(tickets)
        except InputError as error:
            if len(tickets) == 1:
                return [error]
        return [own for ticket in tickets for own in self._prepare_each([ticket])]

    def prepare(self, tickets: Sequence[Ticket]) -> list[PreparedTicket]:
        """The first half of `route`, and the only one that a bad ticket can fail."""
        continuous, categorical = self.encoder(tickets)
        for ticket in tickets:
            if cause := self.why_unreadable(ticket):
                raise ticket.error(cause)
        any_script = self.settings.any_script
        texts = [clean(ticket.text, any_script) for ticket in tickets]
        words = (words_of(text, any_script) if self.vectors else [] for text in texts)
        ids, fields = (own.id for own in tickets), (own.fields for own in tickets)
        return list(map(PreparedTicket, ids, texts, words, continuous, categorical, fields))

    def answer(self, tickets: Sequence[PreparedTicket]) -> list[TicketResult]:
        outputs, attention = self.run(tickets)
        logits, features = np.hsplit(outputs, [len(self.settings.topics)])
        lengths = [len(ticket.words) for ticket in tickets]
        unfamiliar = are_unfamiliar(self.prototypes, features, logits, lengths)
        scores = np.exp((logits - logits.max(axis=1, keepdims=True)) / self.settings.temperature)
        scores /= scores.sum(axis=1, keepdims=True)
        best = np.argsort(-scores, axis=1, kind="stable")[:, :TOP_TOPICS]
        best_scores = np.take_along_axis(scores, best, axis=1)
        return [
            TicketResult(
                ticket.id,
                ticket.text,
                tuple(map(self._topic, columns, row)),
                _keywords(ticket.words, weights),
                is_unfamiliar,
                self.bundle.id,
                ticket.fields,
            )
            for ticket, columns, row, weights, is_unfamiliar in zip(
                tickets, best.tolist(), best_scores.tolist(), attention, unfamiliar, strict=True
            )
        ]

    def run(self, tickets: Sequence[PreparedTicket]) -> tuple[Float32, list[Float32]]:
        """The head's outputs and each word's attention. A part counts by its share of the words."""
        logits = np.zeros((len(tickets), self.settings.architecture.outputs), np.float32)
        attention = [np.empty(len(ticket.words), np.float32) for ticket in tickets]
        parts = [
            _Part(min(len(ticket.words) - start, PART_WORDS), index, start)
            for index, ticket in enumerate(tickets)
            for start in range(0, len(ticket.words) or 1, PART_WORDS)
        ]
        batches = list(_batches(parts, self.engine.batch_limits))
        outputs = self.engine.run_all(self._pack(tickets, batch) for batch in batches)
        for batch, output in zip(batches, outputs, strict=True):
            offset = 0
            for (size, index, start), row in zip(batch, output.logits, strict=True):
                share = size / len(attention[index]) if size else 1.0
                logits[index] += share * row
                weights = output.attention[offset : offset + size]
                attention[index][start : start + size] = share * weights
                offset += size
        return logits, attention

    def _pack(self, tickets: Sequence[PreparedTicket], parts: Sequence[_Part]) -> PackedTickets:
        words: list[str] = []
        for size, index, start in parts:
            words += tickets[index].words[start : start + size]
        if self.spell is not plain:
            words = list(map(self.spell, words))
        return PackedTickets(
            self.vectors.standardized(words) if self.vectors else np.zeros((0, 0), np.float32),
            offsets_of(part.size for part in parts),
            np.array([tickets[part.ticket].continuous for part in parts]),
            np.array([tickets[part.ticket].categorical for part in parts]),
        )

    def _topic(self, column: int, score: float) -> Topic:
        label = self.settings.topics[column]
        return Topic(label, score, self.settings.articles.get(label, ()))


def _batches(parts: Iterable[_Part], batch_limits: BatchLimits) -> Iterator[list[_Part]]:
    """Longest first, so that a batch's parts are near one length and the LSTM's grid is full."""
    waiting = iter(sorted(parts, reverse=True))
    for longest in waiting:
        room = min(batch_limits.sequences, batch_limits.tokens // max(longest.size, 1))
        yield [longest, *islice(waiting, room - 1)]


def _keywords(words: Sequence[str], attention: Float32) -> tuple[str, ...]:
    found: dict[str, None] = {}
    for position in np.argsort(-attention, kind="stable").tolist():
        if words[position] != LINE_END:
            found[words[position]] = None
            if len(found) == KEYWORDS:
                break
    return tuple(found)
