"""What goes into a live step and comes out of it, and what a live call reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, SupportsBytes

from utterly_runtime.calls.records import Utterance
from utterly_runtime.calls.scores import CallPredictions
from utterly_runtime.errors import UtterlyError

SegmentId = str | int


class StartAgainError(UtterlyError):
    """A state was made by another model. The mend is to send the call again from an empty state."""


class StepResult(NamedTuple):
    """The call so far, with its new utterances and those that had not settled."""

    causal: bool
    predicted: CallPredictions
    first_index: int  # of those utterances, in the whole call
    settled: int  # how many of the call's utterances no later word can move


class StepRequest(NamedTuple):
    state: SupportsBytes  # in process it is never written out
    utterances: Sequence[Utterance]
    model: str | None = None  # the call's so far, which an empty state would not tell a server


class StepReply(NamedTuple):
    state: SupportsBytes
    result: StepResult


@dataclass(frozen=True, slots=True)
class LabelChange:
    """The labels of a live call, or of one of its segments, are no longer those last reported."""

    id: SegmentId | None  # None: the whole call
    labels: tuple[str, ...]
    added: tuple[str, ...]
    removed: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "labels": list(self.labels),
            "added": list(self.added),
            "removed": list(self.removed),
        }
