"""What the page may show of a change. Whole results would take many times the memory."""

from collections.abc import Mapping
from typing import NamedTuple

from utterly.reports.markup import excerpt
from utterly_runtime.calls.records import CallResult, UtteranceResult
from utterly_runtime.redaction.results import without_cards
from utterly_runtime.tickets.records import TicketResult


class Quote(NamedTuple):
    text: str
    old: Mapping[str, float]  # each model's scores, for the labels that either gave
    new: Mapping[str, float]
    before: str = ""  # what was said just before an utterance

    @property
    def swing(self) -> float:
        """The most that a score has moved."""
        labels = {*self.old, *self.new}
        return max(abs(self.old.get(own, 0.0) - self.new.get(own, 0.0)) for own in labels)


Quotes = dict[int | None, Quote]  # by an utterance's turn; None is the whole record


def ticket_quotes(old: TicketResult, new: TicketResult) -> Quotes:
    (masked,) = without_cards([new])
    given = old.topics[0].label, new.topics[0].label
    before, after = (
        {topic.label: topic.score for topic in own.topics if topic.label in given}
        for own in (old, new)
    )
    return {None: Quote(excerpt(masked.text), before, after)}


def call_quotes(old: CallResult, new: CallResult) -> Quotes:
    (masked,) = without_cards([new])  # the whole call, as a number may span utterances
    quotes: Quotes = {}
    if {*old.labels} != {*new.labels}:
        quotes[None] = _quote(" / ".join(said.text for said in masked.utterances), old, new)
    lines = ["", *(f"{said.speaker}: {said.text}" for said in masked.utterances)]
    for turn, (first, second) in enumerate(zip(old.utterances, new.utterances, strict=True), 1):
        if {*first.labels} != {*second.labels}:
            quotes[turn] = _quote(lines[turn], first, second, lines[turn - 1])
    return quotes


def _quote(
    text: str,
    old: CallResult | UtteranceResult,
    new: CallResult | UtteranceResult,
    before: str = "",
) -> Quote:
    labels = {*old.labels, *new.labels}
    old_scores, new_scores = (
        {label: own.scores[label] for label in labels if label in own.scores} for own in (old, new)
    )
    return Quote(excerpt(text), old_scores, new_scores, excerpt(before))
