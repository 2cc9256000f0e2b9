"""Google's Contact Center AI conversation files."""

import msgspec

from utterly_readers.calls.segments import Document, call_of, in_time_order, parse
from utterly_readers.calls.times import milliseconds
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.text.roles import UNKNOWN


class _Entry(msgspec.Struct):
    text: str | None
    role: str | None = None
    user_id: int | str | None = None
    start_timestamp_usec: float | None = None

    @property
    def speaker(self) -> str:
        return self.role or (UNKNOWN if self.user_id is None else f"spk_{self.user_id}")


class _Info(msgspec.Struct):
    conversation_id: str | int | None = None


class _File(msgspec.Struct):
    entries: list[_Entry]
    conversation_info: _Info | None = None


def recognises(document: Document) -> bool:
    return isinstance(document.get("entries"), list)


def read(document: Document) -> Call:
    file = parse(document, _File, "CCAI")
    utterances = (
        Utterance(
            entry.speaker, entry.text or "", start_ms=milliseconds(entry.start_timestamp_usec, 1e-3)
        )
        for entry in file.entries
    )
    return call_of(in_time_order(utterances), (file.conversation_info or _Info()).conversation_id)
