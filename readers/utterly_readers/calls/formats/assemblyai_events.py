"""The saved messages of one AssemblyAI stream. A later message replaces a turn or its speaker."""

from collections.abc import Iterable
from dataclasses import replace

import msgspec

from utterly_readers.calls.segments import Document, call_of, parse
from utterly_readers.calls.times import milliseconds
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.errors import InputError
from utterly_runtime.text.roles import UNKNOWN

_TYPES = ("Begin", "SpeechStarted", "Turn", "SpeakerRevision", "Heartbeat", "Termination")


class _Word(msgspec.Struct):
    start: float | None = None
    end: float | None = None


class _Revision(msgspec.Struct):
    turn_order: int = 0
    speaker_label: str | None = None


class _Message(_Revision, kw_only=True):
    type: str
    id: str | None = None
    transcript: str = ""
    words: list[_Word] = []
    revisions: list[_Revision] = []


def recognises(message: Document) -> bool:
    return message.get("type") in _TYPES and "speaker" not in message and "text" not in message


def call_id(message: Document) -> str:
    return ""  # only a stream's first message has it


def read_all(messages: Iterable[Document], id: str) -> Call:
    turns: dict[int, Utterance] = {}
    for message in (parse(each, _Message, "AssemblyAI") for each in messages):
        if message.type == "Begin":
            if turns:
                raise InputError("the file holds several streams: save each in a file of its own")
            id = message.id or id
        elif message.type == "Turn" and message.transcript:
            words = message.words or [_Word()]
            turns[message.turn_order] = Utterance(
                message.speaker_label or UNKNOWN,
                message.transcript,
                id=message.turn_order,
                start_ms=milliseconds(words[0].start),
                end_ms=milliseconds(words[-1].end),
            )
        elif message.type == "SpeakerRevision":
            for revision in message.revisions or [message]:
                if (turn := turns.get(revision.turn_order)) and revision.speaker_label:
                    turns[revision.turn_order] = replace(turn, speaker=revision.speaker_label)
    return call_of((turns[order] for order in sorted(turns)), id or None)
