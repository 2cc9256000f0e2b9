"""ABCD's chats as they were typed, without the action rows. `utterly data abcd` adds labels."""

import msgspec

from utterly_readers.calls.segments import Document, call_of, parse
from utterly_runtime.calls.records import Call, Utterance


class _Conversation(msgspec.Struct):
    convo_id: int | str
    original: list[tuple[str, str]]


def recognises(document: Document) -> bool:
    return "convo_id" in document and "original" in document


def read(document: Document) -> Call:
    chat = parse(document, _Conversation, "ABCD")
    said = (Utterance(speaker, text) for speaker, text in chat.original if speaker != "action")
    return call_of(said, f"abcd-{chat.convo_id}")
