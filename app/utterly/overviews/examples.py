"""The records that a page may quote. They wait on disk, as few of them will be."""

import textwrap
from collections.abc import Collection, Sequence
from typing import IO, NamedTuple

import msgspec

from utterly.overviews.counts import Subject
from utterly.result_files.records import StoredResult, StoredUtterance
from utterly_runtime.errors import InputError
from utterly_runtime.redaction.texts import redact_texts
from utterly_runtime.text.roles import UNKNOWN, known_role

_LONGEST = 200  # characters
_ENOUGH = 40  # characters, after which no further utterance is added
_CONTEXT = 40  # utterances that are masked with a quoted one, as a number may be spread over them
_FEWEST_TELLING = 24  # characters; a shorter utterance is a greeting or an answer
_encode = msgspec.json.Encoder().encode


class Example(NamedTuple):
    name: str
    text: str  # empty where the results hold no text


class Examples:
    def __init__(self, file: IO[bytes], masked: Collection[str]) -> None:
        """`masked` are the kinds of personal detail that no quotation shows."""
        self._file, self._masked, self._size = file, masked, 0

    def keep(self, result: StoredResult, number: int) -> int:
        """Gives its place. All are kept before any is quoted."""
        said = [StoredUtterance(UNKNOWN, result.text, ())] if result.text else result.utterances
        place = self._size
        self._size += self._file.write(_encode((result.id or f"#{number}", said)) + b"\n")
        return place

    def quote(self, place: int, subject: Subject) -> Example:
        name, whole = self._kept(place)
        if not whole:
            return Example(name, "")
        first, *later = _telling(whole, subject)
        quoted = [first, *(index for index in later if index <= first + _CONTEXT)]
        start = max(first - _CONTEXT, 0)
        said = whole[start : quoted[-1] + _CONTEXT + 1]
        texts = redact_texts(
            [own.speaker for own in said], [own.text for own in said], self._masked
        )
        parts: list[str] = []
        for index in quoted:
            if sum(map(len, parts)) < _ENOUGH:
                parts.append(" ".join(texts[index - start].split()))
        text = " … ".join(filter(None, parts))
        return Example(name, text if len(text) <= _LONGEST else f"{_cut(text)}…")

    def _kept(self, place: int) -> tuple[str, list[StoredUtterance]]:
        self._file.seek(place)
        name, said = msgspec.json.decode(self._file.readline(), type=tuple[str, msgspec.Raw])
        try:
            return name, msgspec.json.decode(said, type=list[StoredUtterance])
        except (msgspec.ValidationError, UnicodeError):  # JSON Lines leave them unread until now
            raise InputError(
                f"the result {name[:80]!r} has an utterance with no speaker, text or labels, "
                "or one that is not UTF-8"
            ) from None


def _telling(said: Sequence[StoredUtterance], subject: Subject) -> list[int]:
    """Those that have the label, or else the first that the customer says at some length."""
    customer = [n for n, own in enumerate(said) if known_role(own.speaker) in ("customer", None)]
    return (
        [n for n, own in enumerate(said) if subject in own.labels]
        or [n for n in customer if len(said[n].text) >= _FEWEST_TELLING]
        or list(range(len(said)))
    )


def _cut(text: str) -> str:
    return textwrap.wrap(text[: 2 * _LONGEST], _LONGEST)[0]
