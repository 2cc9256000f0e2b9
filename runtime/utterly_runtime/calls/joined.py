"""A call's speakers and texts as two runs of UTF-8, which is how the tokenizer reads them."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple, Self

from utterly_runtime.calls.records import Utterance
from utterly_runtime.errors import InputError

SEPARATOR = b"\xff"  # no UTF-8 holds this byte


class JoinedUtterances(NamedTuple):
    """One or more utterances, with the separator between each and the next."""

    speakers: bytes
    texts: bytes
    length: int

    @classmethod
    def of(cls, utterances: Sequence[Utterance]) -> Self:
        return cls(_join(utterances, "speaker"), _join(utterances, "text"), len(utterances))


def _join(utterances: Sequence[Utterance], field: str) -> bytes:
    try:
        return SEPARATOR.join(map(str.encode, map(attrgetter(field), utterances)))
    except UnicodeEncodeError:
        raise InputError(f"a {field} is not valid Unicode: it has a lone surrogate") from None
