"""The words that a label rests on, as spans of the user's own text.

A word's weight is how far the log-odds of the label's score fall when the word is taken out.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import msgspec

from utterly_runtime.calls.records import CallResult
from utterly_runtime.tickets.records import TicketResult


@dataclass(frozen=True, slots=True)
class CallSpan:
    """The word at `call.utterances[utterance].text[start:end]`."""

    utterance: int
    start: int
    end: int
    weight: float


@dataclass(frozen=True, slots=True)
class TicketSpan:
    """`ticket.text[start:end]`, which the model read as `word`."""

    word: str
    start: int
    end: int
    weight: float  # of the word, wherever it stands in the ticket


# By label, and the strongest first.
CallSpans = Mapping[str, tuple[CallSpan, ...]]
TicketEvidence = Mapping[str, tuple[TicketSpan, ...]]


@dataclass(frozen=True, slots=True)
class CallEvidence:
    call: CallSpans
    utterances: tuple[CallSpans, ...]  # an utterance's label may rest on the words around it


@dataclass(frozen=True, kw_only=True)
class ExplainedCall(CallResult):
    evidence: CallEvidence

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"evidence": _as_json(self.evidence)}


@dataclass(frozen=True, kw_only=True)
class ExplainedTicket(TicketResult):
    evidence: TicketEvidence

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"evidence": _as_json(self.evidence)}


def explained_call(result: CallResult, evidence: CallEvidence) -> ExplainedCall:
    return ExplainedCall(**_parts(result, evidence))


def explained_ticket(result: TicketResult, evidence: TicketEvidence) -> ExplainedTicket:
    return ExplainedTicket(**_parts(result, evidence))


def _parts(result: CallResult | TicketResult, evidence: object) -> dict[str, Any]:
    return {own.name: getattr(result, own.name) for own in fields(result)} | {"evidence": evidence}


def _as_json(evidence: object) -> Any:
    return msgspec.json.decode(msgspec.json.encode(evidence))
