"""Deepgram's answer for recorded audio: its utterances, or else each channel's words."""

import msgspec

from utterly_readers.calls.segments import (
    Document,
    Party,
    call_of,
    in_time_order,
    parse,
    party_names,
    runs,
)
from utterly_readers.calls.times import milliseconds
from utterly_runtime.calls.records import Call, Utterance


class _Piece(msgspec.Struct):
    """An utterance or a word."""

    transcript: str | None = None
    punctuated_word: str | None = None
    word: str | None = None
    id: str | None = None
    start: float | None = None
    end: float | None = None
    channel: Party = None
    speaker: Party = None

    def said(self, speaker: str) -> Utterance:
        text = self.transcript or self.punctuated_word or self.word or ""
        start, end = milliseconds(self.start, 1000), milliseconds(self.end, 1000)
        return Utterance(speaker, text, id=self.id, start_ms=start, end_ms=end)


class _Alternative(msgspec.Struct):
    transcript: str | None = None
    words: list[_Piece] | None = None


class _Channel(msgspec.Struct):
    alternatives: list[_Alternative] = []


class _Results(msgspec.Struct):
    channels: list[_Channel] = []
    utterances: list[_Piece] | None = None


class _Metadata(msgspec.Struct):
    request_id: str | None = None


class _File(msgspec.Struct):
    results: _Results
    metadata: _Metadata | None = None


def recognises(document: Document) -> bool:
    results = document.get("results")
    return isinstance(results, dict) and ("channels" in results or "utterances" in results)


def read(document: Document) -> Call:
    file = parse(document, _File, "Deepgram")
    pieces = file.results.utterances or [
        msgspec.structs.replace(word, channel=index)
        for index, channel in enumerate(file.results.channels)
        for best in channel.alternatives[:1]
        for word in best.words or ([_Piece(best.transcript)] if best.transcript else [])
    ]
    names = party_names((piece.channel, piece.speaker) for piece in pieces)
    said = (piece.said(names[piece.channel, piece.speaker]) for piece in pieces)
    utterances = in_time_order(said) if file.results.utterances else runs(said)
    return call_of(utterances, (file.metadata or _Metadata()).request_id)
