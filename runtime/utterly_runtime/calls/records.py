"""Calls as users give them, and results as users get them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, overload

import msgspec

from utterly_runtime.calls.scores import CallPredictions, Predictions, as_dict
from utterly_runtime.errors import InputError


@dataclass(frozen=True, slots=True)
class Utterance:
    speaker: str
    text: str
    labels: tuple[str, ...] | None = None  # None: not labelled; (): no label applies
    id: str | int | None = None
    # From the start of the recording, or from 1970 where the source has clock times.
    start_ms: int | float | None = None
    end_ms: int | float | None = None


@dataclass(frozen=True, slots=True)
class Call:
    utterances: tuple[Utterance, ...]
    id: str | int | None = None
    labels: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if not self.utterances:
            raise InputError("the call has no utterances")


CallLike = Call | Mapping[str, Any]


def as_call(call: CallLike) -> Call:
    if isinstance(call, Call):
        return call
    try:
        return msgspec.convert(call, Call)
    except msgspec.ValidationError as error:
        raise InputError(f"not a valid call: {error}") from None


def as_calls(calls: Iterable[CallLike]) -> Iterator[Call]:
    if isinstance(calls, Call | Mapping):
        raise InputError("analyze takes a list of calls: put the call in a list")
    return map(as_call, calls)


@dataclass(slots=True)  # a frozen one takes four times as long to make
class UtteranceResult:
    speaker: str
    text: str
    labels: tuple[str, ...]
    scores: Mapping[str, float]
    id: str | int | None = None
    start_ms: int | float | None = None
    end_ms: int | float | None = None

    @classmethod
    def of(cls, said: Utterance, labels: tuple[str, ...], scores: Mapping[str, float]) -> Self:
        return cls(said.speaker, said.text, labels, scores, said.id, said.start_ms, said.end_ms)

    def to_dict(self) -> dict[str, Any]:
        """The id and the times appear only where the utterance had them."""
        fields: dict[str, Any] = {
            "speaker": self.speaker,
            "text": self.text,
            "labels": list(self.labels),
            "scores": as_dict(self.scores),
        }
        for name in ("id", "start_ms", "end_ms"):
            if (value := getattr(self, name)) is not None:
                fields[name] = value
        return fields


class UtteranceResults(Sequence[UtteranceResult]):
    """A view of a call's arrays. It acts as a tuple, which it makes when an item is first read."""

    __slots__ = ("_made", "_predictions", "_said")

    def __init__(self, said: Sequence[Utterance], predictions: Predictions) -> None:
        self._said, self._predictions = said, predictions
        self._made: tuple[UtteranceResult, ...] | None = None

    def _items(self) -> tuple[UtteranceResult, ...]:
        if self._made is None:
            labels = self._predictions.labels()
            scores = map(self._predictions.scores_of, range(len(self)))
            self._made = tuple(map(UtteranceResult.of, self._said, labels, scores))
        return self._made

    def __len__(self) -> int:
        return len(self._said)

    @overload
    def __getitem__(self, index: int) -> UtteranceResult: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[UtteranceResult, ...]: ...
    def __getitem__(self, index: int | slice) -> UtteranceResult | tuple[UtteranceResult, ...]:
        return self._items()[index]

    def __iter__(self) -> Iterator[UtteranceResult]:
        return iter(self._items())

    def __eq__(self, other: object) -> bool:
        return self._items() == other

    def __repr__(self) -> str:
        return repr(self._items())


@dataclass(frozen=True, slots=True)
class CallResult:
    id: str | int | None
    tokens: int
    labels: tuple[str, ...]
    scores: Mapping[str, float]
    utterances: Sequence[UtteranceResult]

    @classmethod
    def of(cls, call: Call, predicted: CallPredictions) -> Self:
        (labels,), scores = predicted.call.labels(), predicted.call.scores_of(0)
        utterances = UtteranceResults(call.utterances, predicted.utterances)
        return cls(call.id, predicted.tokens, labels, scores, utterances)

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "tokens": self.tokens,
            "labels": list(self.labels),
            "scores": as_dict(self.scores),
            "utterances": [utterance.to_dict() for utterance in self.utterances],
        }
