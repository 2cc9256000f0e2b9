"""What the formats share: from segments or words to a call."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import TypeVar

import msgspec

from utterly_readers.limits import MOST_UTTERANCES
from utterly_readers.reader import EmptyRecordError
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.errors import InputError
from utterly_runtime.text.fields import Fields

Schema = TypeVar("Schema")

_LONGEST_PAUSE_MS = 1_000


def parse(document: object, schema: type[Schema], vendor: str) -> Schema:
    """Numbers may come as strings."""
    try:
        return msgspec.convert(document, schema, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"not a valid {vendor} transcript: {error}") from None


def call_of(
    utterances: Iterable[Utterance],
    id: str | int | None = None,
    labels: tuple[str, ...] | None = None,
    fields: Fields | None = None,
) -> Call:
    said = tuple(islice(utterances, MOST_UTTERANCES + 1))
    if len(said) > MOST_UTTERANCES:
        raise InputError(f"the call is over the limit of {MOST_UTTERANCES:,} utterances")
    if not said:
        raise EmptyRecordError("the call has no utterances")
    return Call(said, id, labels, fields or {})


def in_time_order(utterances: Iterable[Utterance]) -> list[Utterance]:
    """One with no time stays after the one before it."""
    said, latest = list(utterances), float("-inf")
    times = [latest := latest if own.start_ms is None else own.start_ms for own in said]
    return [said[index] for index in sorted(range(len(said)), key=times.__getitem__)]


def turns_of(words: Iterable[Utterance]) -> list[Utterance]:
    """One for each run of a speaker's words. A run goes on while someone talks over it."""
    turns: list[list[Utterance]] = []
    latest: dict[str, list[Utterance]] = {}  # by speaker
    previous = None
    for word in in_time_order(words):
        turn = latest.get(word.speaker)
        if not (turn and previous and (turn[-1] is previous or _goes_on(turn[-1], previous, word))):
            turns.append(turn := [])
            latest[word.speaker] = turn
        turn.append(previous := word)
    return [
        replace(turn[0], text=" ".join(w.text for w in turn if w.text), end_ms=turn[-1].end_ms)
        for turn in turns
    ]


def _goes_on(last: Utterance, other: Utterance, word: Utterance) -> bool:
    """Whether `word` follows on its speaker's `last`, though `other` began between them."""
    if last.end_ms is None or word.start_ms is None or other.start_ms is None:
        return False
    overlaps = other.start_ms < last.end_ms or (other.end_ms or 0) > word.start_ms
    return overlaps and word.start_ms - last.end_ms <= _LONGEST_PAUSE_MS
