"""Saved live events of Contact Lens or Call Analytics. A file may mix many contacts' events."""

from collections.abc import Iterable

from utterly_readers.calls.segments import Document, call_of
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.live.amazon import is_event, turns_of

recognises = is_event


def call_id(event: Document) -> str:
    return str(event.get("ContactId") or "")


def read_all(events: Iterable[Document], id: str) -> Call:
    utterances = (
        Utterance(turn.speaker, turn.text, id=turn.id, start_ms=turn.start_ms, end_ms=turn.end_ms)
        for turn in turns_of(events)
    )
    return call_of(utterances, id or None)
