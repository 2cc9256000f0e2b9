"""Azure Speech's batch transcription, and its fast transcription, which is shaped alike."""

import msgspec

from utterly_readers.calls.segments import (
    Document,
    Party,
    call_of,
    in_time_order,
    parse,
    party_names,
)
from utterly_readers.calls.times import milliseconds
from utterly_runtime.calls.records import Call, Utterance

_TICK_MS = 1e-4


class _Guess(msgspec.Struct):
    display: str | None = None
    lexical: str | None = None


class _Phrase(msgspec.Struct, rename="camel"):
    channel: Party = None
    speaker: Party = None
    offset_in_ticks: float | None = None
    duration_in_ticks: float | None = None
    offset_milliseconds: float | None = None
    duration_milliseconds: float | None = None
    n_best: list[_Guess] | None = None  # none where nothing was recognised
    text: str | None = None

    def said(self, speaker: str) -> Utterance:
        start, length = (
            milliseconds(given) if ticks is None else milliseconds(ticks, _TICK_MS)
            for ticks, given in (
                (self.offset_in_ticks, self.offset_milliseconds),
                (self.duration_in_ticks, self.duration_milliseconds),
            )
        )
        best = self.n_best[0] if self.n_best else _Guess(self.text)
        end = None if start is None or length is None else start + length
        return Utterance(speaker, best.display or best.lexical or "", start_ms=start, end_ms=end)


class _File(msgspec.Struct, rename="camel"):
    recognized_phrases: list[_Phrase] = []
    phrases: list[_Phrase] = []


def recognises(document: Document) -> bool:
    return "recognizedPhrases" in document or "combinedPhrases" in document


def read(document: Document) -> Call:
    file = parse(document, _File, "Azure")
    phrases = [p for p in file.recognized_phrases or file.phrases if p.n_best or p.text]
    names = party_names((phrase.channel, phrase.speaker) for phrase in phrases)
    return call_of(in_time_order(p.said(names[p.channel, p.speaker]) for p in phrases))
