"""WhisperX's JSON, and that of Whisper itself, which has no speakers."""

import msgspec

from utterly_readers.calls.segments import (
    Document,
    Party,
    call_of,
    first_item,
    in_time_order,
    parse,
)
from utterly_readers.calls.times import milliseconds
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.text.roles import UNKNOWN


class _Segment(msgspec.Struct):
    text: str | None
    id: str | int | None = None
    start: float | None = None
    end: float | None = None
    speaker: Party = None


class _File(msgspec.Struct):
    segments: list[_Segment]


def recognises(document: Document) -> bool:
    segments = document.get("segments")
    return segments == [] or {"text", "start"} <= first_item(segments).keys()


def read(document: Document) -> Call:
    utterances = (
        Utterance(
            UNKNOWN if segment.speaker is None else str(segment.speaker),
            (segment.text or "").strip(),
            id=segment.id,
            start_ms=milliseconds(segment.start, 1000),
            end_ms=milliseconds(segment.end, 1000),
        )
        for segment in parse(document, _File, "WhisperX").segments
    )
    return call_of(in_time_order(utterances))
