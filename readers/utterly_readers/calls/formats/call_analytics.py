"""Amazon Transcribe Call Analytics, after the call."""

import msgspec

from utterly_readers.calls.segments import (
    Document,
    call_of,
    first_item,
    in_time_order,
    parse,
)
from utterly_readers.calls.times import milliseconds
from utterly_runtime.calls.records import Call, Utterance


class _Turn(msgspec.Struct, rename="pascal"):
    participant_role: str
    content: str | None
    id: str | None = None
    begin_offset_millis: float | None = None
    end_offset_millis: float | None = None


class _File(msgspec.Struct, rename="pascal"):
    transcript: list[_Turn]
    job_name: str | None = None
    session_id: str | None = None  # of a stream's post-call analysis


def recognises(document: Document) -> bool:
    turn = first_item(document.get("Transcript"))
    return {"ParticipantRole", "BeginOffsetMillis"} <= turn.keys() and "ParticipantId" not in turn


def read(document: Document) -> Call:
    file = parse(document, _File, "Call Analytics")
    utterances = (
        Utterance(
            turn.participant_role,
            turn.content or "",
            id=turn.id,
            start_ms=milliseconds(turn.begin_offset_millis),
            end_ms=milliseconds(turn.end_offset_millis),
        )
        for turn in file.transcript
    )
    return call_of(in_time_order(utterances), file.job_name or file.session_id)
