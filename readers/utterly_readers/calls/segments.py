"""What the formats share: from segments or words to a call."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, islice
from typing import Any, TypeVar

import msgspec

from utterly_readers.limits import MOST_UTTERANCES
from utterly_readers.reader import EmptyCallError
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.errors import InputError
from utterly_runtime.text.roles import UNKNOWN

Document = Mapping[str, Any]
Party = int | str | None  # a channel or a speaker, as a vendor numbers it
Schema = TypeVar("Schema")


def parse(document: object, schema: type[Schema], vendor: str) -> Schema:
    """Numbers may come as strings."""
    try:
        return msgspec.convert(document, schema, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"not a valid {vendor} transcript: {error}") from None


def first_item(value: object) -> Document:
    """For telling formats apart: a list's first object, or an empty one."""
    return value[0] if isinstance(value, list) and value and isinstance(value[0], dict) else {}


def call_of(
    utterances: Iterable[Utterance],
    id: str | int | None = None,
    labels: tuple[str, ...] | None = None,
) -> Call:
    said = tuple(islice(utterances, MOST_UTTERANCES + 1))
    if len(said) > MOST_UTTERANCES:
        raise InputError(f"the call is over the limit of {MOST_UTTERANCES:,} utterances")
    if not said:
        raise EmptyCallError("the call has no utterances")
    return Call(said, id, labels)


def in_time_order(utterances: Iterable[Utterance]) -> list[Utterance]:
    """One with no time stays after the one before it."""
    timed, latest = [], float("-inf")
    for utterance in utterances:
        latest = latest if utterance.start_ms is None else utterance.start_ms
        timed.append((latest, utterance))
    return [utterance for _, utterance in sorted(timed, key=lambda pair: pair[0])]


def runs(words: Iterable[Utterance]) -> list[Utterance]:
    """One utterance for each run of a speaker's words, in time order."""
    by_speaker = groupby(in_time_order(words), key=lambda word: word.speaker)
    return [joined(list(run)) for _, run in by_speaker]


def joined(words: Sequence[Utterance]) -> Utterance:
    text = " ".join(word.text for word in words if word.text)
    return replace(words[0], text=text, end_ms=words[-1].end_ms)


def party_names(parties: Iterable[tuple[Party, Party]]) -> dict[tuple[Party, Party], str]:
    """Names each (channel, speaker) by what tells it from the others: ch_0, spk_1 or both."""
    distinct = set(parties)
    channels = {channel for channel, _ in distinct}
    names = {}
    for channel, speaker in distinct:
        parts = [f"ch_{channel}"] if len(channels) > 1 else []
        if speaker is not None and (not parts or len(distinct) > len(channels)):
            parts.append(f"spk_{speaker}")
        names[channel, speaker] = "_".join(parts) or UNKNOWN
    return names
