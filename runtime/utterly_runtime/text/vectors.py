"""Word vectors, with fastText's subword vectors for unknown words and no need of its library."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np
import safetensors.numpy

from utterly_runtime.arrays import Float32
from utterly_runtime.bundle import Bundle

VOCABULARY = "vocabulary.txt"
VECTORS = "vectors.safetensors"

_FNV_BASIS = 2_166_136_261
_FNV_PRIME = 16_777_619
# fastText hashes each byte as a signed char, so those from 0x80 up are sign-extended.
_SIGNED = [byte if byte < 0x80 else byte | 0xFFFFFF00 for byte in range(256)]


@dataclass(frozen=True)
class Subwords:
    """fastText's character n-grams, each of which is hashed to one of `buckets` rows."""

    shortest: int
    longest: int
    buckets: int

    def rows(self, word: str) -> list[int]:
        characters = [character.encode() for character in f"<{word}>"]
        rows = []
        for start in range(len(characters) - self.shortest + 1):
            state = _FNV_BASIS
            for size, character in enumerate(characters[start : start + self.longest], 1):
                for byte in character:
                    state = (state ^ _SIGNED[byte]) * _FNV_PRIME & 0xFFFFFFFF
                if size >= self.shortest:
                    rows.append(state % self.buckets)
        return rows


@dataclass(frozen=True, eq=False)
class WordVectors:
    words: Sequence[str]
    table: Float32  # a row for each word, then one for each subword bucket
    subwords: Subwords | None
    # Skip-gram vectors share a large common part. The network reads (vector - centre) / spread.
    centre: Float32  # [width]
    spread: Float32  # [1]

    @classmethod
    def from_bundle(cls, bundle: Bundle, subwords: Subwords | None) -> "WordVectors":
        arrays = safetensors.numpy.load(bundle.read(VECTORS))
        words, table = bundle.read(VOCABULARY).decode().split(), arrays["table"].astype(np.float32)
        return cls(words, table, subwords, arrays["centre"], arrays["spread"])

    def files(self) -> dict[str, bytes]:
        return {
            VOCABULARY: "".join(f"{word}\n" for word in self.words).encode(),
            VECTORS: safetensors.numpy.save(
                {
                    "table": self.table.astype(np.float16),
                    "centre": self.centre,
                    "spread": self.spread,
                }
            ),
        }

    def lookup(self, words: Sequence[str]) -> Float32:
        """[len(words), width]. With no subwords to go by, an unknown word gets the centre."""
        rows = np.fromiter(map(self._rows.get, words, repeat(-1)), np.intp, len(words))
        vectors: Float32 = self.table.take(rows, axis=0)
        for position in np.flatnonzero(rows < 0).tolist():
            vectors[position] = self._unknown(words[position])
        return vectors

    def standardized(self, words: Sequence[str]) -> Float32:
        vectors = self.lookup(words)
        vectors -= self.centre
        vectors /= self.spread
        return vectors

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}

    def _unknown(self, word: str) -> Float32:
        rows = self.subwords.rows(word) if self.subwords else []
        if not rows:
            return self.centre
        total: Float32 = self.table[len(self.words) :].take(rows, axis=0).sum(axis=0)
        # The library scales every vector to length 1, as those of the known words were.
        return total / (np.linalg.norm(total) or np.float32(1))
