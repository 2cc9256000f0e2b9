"""Calls as users give them, and results as users get them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import msgspec

from utterly_runtime.calls.scores import CallPredictions, Predictions, as_dict
from utterly_runtime.errors import InputError
from utterly_runtime.text.fields import Fields, builtin, fields_in, is_a_table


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
    fields: Fields = field(default_factory=dict, compare=False)  # passed on to its result, unread

    def __post_init__(self) -> None:
        if not self.utterances:
            raise InputError("the call has no utterances")
        object.__setattr__(self, "id", builtin(self.id))


CallLike = Call | Mapping[str, Any]

_OWN = {"utterances", "id", "labels"}


def as_call(call: CallLike) -> Call:
    """A mapping's other keys are the call's fields."""
    if isinstance(call, Call):
        return call
    if isinstance(call, Mapping) and not call.keys() <= _OWN:
        call = {**call, "fields": fields_in(call, _OWN)}
    try:
        try:
            return msgspec.convert(call, Call)
        except msgspec.ValidationError:  # most calls are spared this walk
            return msgspec.convert(_without_numpy(call), Call)
    except msgspec.ValidationError as error:
        raise InputError(f"not a valid call: {error}") from None


def _without_numpy(value: Any, depth: int = 4) -> Any:
    value = builtin(value)
    if depth and isinstance(value, Mapping):
        return {key: _without_numpy(own, depth - 1) for key, own in value.items()}
    if depth and isinstance(value, list | tuple):
        return [_without_numpy(own, depth - 1) for own in value]
    return value


def as_calls(calls: Iterable[CallLike]) -> Iterator[Call]:
    if isinstance(calls, Call | Mapping):
        raise InputError("analyze takes a list of calls: put the call in a list")
    if is_a_table(calls):
        raise InputError("analyze takes a list of calls: give a table to analyze_table")
    return (_nth_call(index, call) for index, call in enumerate(calls))


def _nth_call(index: int, call: CallLike) -> Call:
    try:
        return as_call(call)
    except InputError as error:
        raise InputError(f"calls[{index}]: {error}") from None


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
                fields[name] = builtin(value)
        return fields


class _Unread:
    """Holds a call's arrays until its `utterances` are first read, and then makes the tuple."""

    __slots__ = ("_unread",)
    _unread: tuple[tuple[Utterance, ...], Predictions]

    if not TYPE_CHECKING:  # a type checker would take any attribute for a valid one

        def __getattr__(self, name: str) -> tuple[UtteranceResult, ...]:
            if name != "utterances":
                return object.__getattribute__(self, name)
            said, predictions = self._unread
            scores = map(predictions.scores_of, range(len(said)))
            made = tuple(map(UtteranceResult.of, said, predictions.labels(), scores))
            object.__setattr__(self, name, made)
            return made


@dataclass(frozen=True, slots=True)
class CallResult(_Unread):
    id: str | int | None
    tokens: int
    labels: tuple[str, ...]
    scores: Mapping[str, float]
    utterances: tuple[UtteranceResult, ...]
    unfamiliar: bool | None = None  # like nothing in training; None if the bundle cannot tell
    model: str | None = None  # the id of the bundle that made it
    fields: Fields = field(default_factory=dict)  # the call's own

    @classmethod
    def of(cls, call: Call, predicted: CallPredictions) -> Self:
        (labels,), scores = predicted.call.labels(), predicted.call.scores_of(0)
        tokens, _, _, unfamiliar, model = predicted
        result = cls(call.id, tokens, labels, scores, (), unfamiliar, model, call.fields)
        object.__delattr__(result, "utterances")
        object.__setattr__(result, "_unread", (tuple(call.utterances), predicted.utterances))
        return result

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "tokens": self.tokens,
            "labels": list(self.labels),
            "scores": as_dict(self.scores),
            "unfamiliar": self.unfamiliar,
            "model": self.model,
            **({"fields": dict(self.fields)} if self.fields else {}),
            "utterances": [utterance.to_dict() for utterance in self.utterances],
        }
