"""Remembers each word's tokens, and looks a whole text's words up at once, on arrays.

The first level is a direct-mapped table, whose key is a word's bytes with its separator. The key is
compared whole, so a collision costs a miss and never a wrong token. A dict stands behind it.
"""

import threading
from array import array
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from utterly_runtime.arrays import Int32

_CACHED_WORDS = 2**17
_LONGEST_CACHED = 32  # bytes; it bounds the dict's memory

_FEWEST_WORDS = 256  # for fewer, the table's fixed cost is more than the dict's lookups
_PART_BYTES = 2**16  # of text at a time, so that the work stays in the CPU's cache

_KEY_BYTES = 16
_KEY = np.dtype((np.void, _KEY_BYTES))
# Row n keeps a word of n bytes and its separator. A longer word's key has no separator in it, so
# it equals no key in the table.
_KEY_MASKS = np.tril(np.full((_KEY_BYTES, _KEY_BYTES), 255, np.uint8)).view(np.uint64)
_ODD_FACTORS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_SLOT = np.dtype([("low", np.uint64), ("high", np.uint64), ("at", np.int32), ("count", np.int32)])


class _Words(dict[bytes, bytes]):
    """A word's tokens, as int32. A word that is already here costs no Python code."""

    def __init__(self, encode: Callable[[bytes], list[int]]) -> None:
        self._encode = encode

    def __missing__(self, word: bytes) -> bytes:
        tokens = array("i", self._encode(word)).tobytes()
        if len(word) <= _LONGEST_CACHED:
            if len(self) >= _CACHED_WORDS:
                self.clear()  # the usual words are soon back
            self[word] = tokens
        return tokens


class TokenCache:
    """Threads may share one."""

    def __init__(self, encode: Callable[[bytes], list[int]], separator: bytes, bits: int) -> None:
        """`encode` gives one word's tokens. The table has 2**bits slots."""
        self._words = _Words(encode)
        self._separator = separator
        self._shift = np.uint64(64 - bits)
        self._slots = np.zeros(2**bits, _SLOT)  # one with no tokens is empty
        self._tokens = np.zeros(4 * 2**bits, np.int32)  # what the slots point into
        self._used = 0
        self._lock = threading.Lock()

    def __call__(self, text: bytes) -> Int32:
        """The tokens of all of `text.split(separator)`, in a row."""
        if len(text) < _PART_BYTES and text.count(self._separator) < _FEWEST_WORDS:
            found = map(self._words.__getitem__, text.split(self._separator))
            return np.frombuffer(bytearray().join(found), np.int32)
        with self._lock:
            return np.concatenate(list(map(self._look_up, self._parts(text))))

    def _parts(self, text: bytes) -> Iterator[bytes]:
        start = 0
        while (end := text.find(self._separator, start + _PART_BYTES)) >= 0:
            yield text[start:end]
            start = end + 1
        yield text[start:]

    def _look_up(self, text: bytes) -> Int32:
        if self._used > 3 * len(self._slots):
            self._slots[:], self._used = 0, 0
        content = b"".join([text, self._separator, bytes(_KEY_BYTES)])
        ends = np.flatnonzero(np.frombuffer(content, np.uint8) == self._separator[0])
        starts = np.concatenate([[0], ends[:-1] + 1])
        # [words, 2]: the 16 bytes from each word's start, cut after its separator.
        from_each_byte: NDArray[np.void] = np.ndarray(len(text) + 1, _KEY, content, strides=(1,))
        keys = from_each_byte[starts].view(np.uint64).reshape(-1, 2)
        keys &= _KEY_MASKS.take(ends - starts, axis=0, mode="clip")
        low, high = keys.T
        places = ((low * _ODD_FACTORS[0] + high) * _ODD_FACTORS[1] >> self._shift).view(np.int64)

        slots = self._slots.take(places)
        missed = np.flatnonzero(
            (slots["low"] != low) | (slots["high"] != high) | (slots["count"] == 0)
        )
        if len(missed):
            starts, ends = starts[missed], ends[missed]
            new = self._store([text[a:b] for a, b in np.stack([starts, ends], 1).tolist()])
            new["low"], new["high"] = low[missed], high[missed]
            slots[missed] = new
            fits = ends - starts < _KEY_BYTES
            self._slots[places[missed[fits]]] = new[fits]

        counts = slots["count"]
        after = counts.cumsum()
        sources = (slots["at"] + counts - after).repeat(counts)
        sources += np.arange(len(sources))
        tokens: Int32 = self._tokens.take(sources)
        return tokens

    def _store(self, words: list[bytes]) -> NDArray[np.void]:
        """Appends the words' tokens, and gives a slot for each that points to them."""
        found = list(map(self._words.__getitem__, words))
        tokens = np.frombuffer(b"".join(found), np.int32)
        end = self._used + len(tokens)
        if end > len(self._tokens):
            self._tokens = np.concatenate([self._tokens[: self._used], tokens])
        self._tokens[self._used : end] = tokens
        slots = np.empty(len(words), _SLOT)
        slots["count"] = counts = np.fromiter(map(len, found), np.int32) // tokens.itemsize
        slots["at"] = self._used + counts.cumsum() - counts
        self._used = end
        return slots
