"""Where each word of a call stands, in its text and among its tokens."""

import re
import string
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from utterly_runtime.arrays import Int32
from utterly_runtime.calls.tokenizer import CallTokenizer
from utterly_runtime.text.cleaning import UNSPACED

_PUNCTUATION = re.escape(string.punctuation) + (
    "¡«»¿\u060c\u061f\u0964\u2010-\u205e\u3001-\u3003\u3008-\u301f\uff01-\uff0f\uff1a-\uff20"
)
_LETTER = f"[^{_PUNCTUATION}{UNSPACED}]"
# In a run with no spaces: all but the punctuation at its ends, or one letter of an unspaced script.
_WORD = re.compile(f"{_LETTER}(?:[^{UNSPACED}]*{_LETTER})?|[{UNSPACED}]")
_RUN = re.compile(r"\S+")


class Words(NamedTuple):
    """Each is [words]."""

    utterance: Int32
    start: Int32  # characters of the utterance's text
    end: Int32
    first_token: Int32  # of the whole call
    end_token: Int32


def words_in(texts: Sequence[str], tokenizer: CallTokenizer) -> Words:
    rows, before = [], 0
    for utterance, text in enumerate(texts):
        before += 1  # the speaker's token
        for run in _RUN.finditer(text):
            ends, at = _token_ends(run[0], tokenizer), run.start()
            for start, end, first, after in _words_of(run[0], ends):
                rows.append((utterance, at + start, at + end, before + first, before + after))
            before += len(ends)
    return Words(*np.array(rows, np.int32).reshape(-1, len(Words._fields)).T)


def _token_ends(run: str, tokenizer: CallTokenizer) -> list[int]:
    """An accent that is composed with its letter lies in no token, so it goes with the letter's."""
    ends = tokenizer.token_ends(run)
    if run.isascii():
        return ends
    letters = [*(at for at, own in enumerate(run) if not unicodedata.combining(own)), len(run)]
    return [letters[bisect_left(letters, end)] if end < ends[-1] else len(run) for end in ends]


def _words_of(run: str, ends: Sequence[int]) -> Iterator[tuple[int, int, int, int]]:
    """Their characters and their tokens. Letters that share a token are one word."""
    held = None
    for word in _WORD.finditer(run):
        first = bisect_right(ends, word.start())
        after = bisect_right(ends, ends[bisect_left(ends, word.end())])
        if held and first < held[3]:
            held = held[0], word.end(), held[2], after
            continue
        if held:
            yield held
        held = word.start(), word.end(), first, after
    if held:
        yield held
