"""AssemblyAI's transcript of recorded audio: its utterances, or else its words."""

import msgspec

from utterly_readers.calls.segments import (
    Document,
    Party,
    call_of,
    in_time_order,
    parse,
    runs,
)
from utterly_readers.calls.times import milliseconds
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.errors import InputError
from utterly_runtime.text.roles import UNKNOWN

_OWN_FIELDS = ("audio_url", "audio_duration", "acoustic_model", "speech_model")


class _Piece(msgspec.Struct):
    """An utterance or a word."""

    text: str
    start: float | None = None
    end: float | None = None
    speaker: Party = None
    channel: Party = None

    def said(self) -> Utterance:
        name = next((str(n) for n in (self.speaker, self.channel) if n is not None), UNKNOWN)
        return Utterance(
            name, self.text, start_ms=milliseconds(self.start), end_ms=milliseconds(self.end)
        )


class _File(msgspec.Struct):
    id: str | int | None = None
    status: str = "completed"
    text: str | None = None
    utterances: list[_Piece] | None = None
    words: list[_Piece] | None = None


def recognises(document: Document) -> bool:
    if "status" in document and any(field in document for field in _OWN_FIELDS):
        return "words" in document or "text" in document
    return {"text", "words", "utterances"} <= document.keys()


def read(document: Document) -> Call:
    file = parse(document, _File, "AssemblyAI")
    if file.status in ("queued", "processing", "error"):
        raise InputError(
            f"AssemblyAI has not finished this transcript: its status is {file.status}"
        )
    if file.utterances:
        return call_of(in_time_order(piece.said() for piece in file.utterances), file.id)
    words = file.words or ([_Piece(file.text)] if file.text else [])
    return call_of(runs(word.said() for word in words), file.id)
