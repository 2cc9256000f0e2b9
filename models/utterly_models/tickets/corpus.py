"""The tickets' words as rows of a table of vectors, and the way back to a bundle's vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from utterly_runtime.arrays import Float32, Int32
from utterly_runtime.text.cleaning import LINE_END, clean, words_of
from utterly_runtime.text.hashing import Spelling
from utterly_runtime.text.vectors import WordVectors
from utterly_runtime.tickets.packing import PART_WORDS
from utterly_runtime.tickets.records import Ticket

Corpus = Sequence[Sequence[str]]  # each ticket's words


def corpus_of(tickets: Sequence[Ticket]) -> Corpus:
    # One string for each distinct word takes a tenth of the memory.
    distinct: dict[str, str] = {}
    return [[distinct.setdefault(w, w) for w in words_of(clean(t.text))] for t in tickets]


@dataclass(frozen=True)
class IndexedText:
    rows: Sequence[Int32]  # each ticket's first part
    table: Float32  # the line end, the other words that the vectors know, then the unknown ones
    known: Sequence[str]

    @classmethod
    def absent(cls, tickets: int) -> "IndexedText":
        return cls([np.zeros(0, np.int32)] * tickets, np.zeros((0, 0), np.float32), [])

    @classmethod
    def of(cls, corpus: Corpus, vectors: WordVectors, spell: Spelling) -> "IndexedText":
        spelled = {word: spell(word) for word in dict.fromkeys(chain([LINE_END], *corpus))}
        known = set(vectors.words)
        words = sorted(spelled, key=lambda word: spelled[word] not in known)
        row = {word: index for index, word in enumerate(words)}
        return cls(
            [np.array([row[word] for word in ticket[:PART_WORDS]], np.int32) for ticket in corpus],
            vectors.standardized([spelled[word] for word in words]),
            [spelled[word] for word in words if spelled[word] in known],
        )

    def adjusted(self, vectors: WordVectors, adjustments: Float32) -> WordVectors:
        """`vectors`, with what training added to the standardized rows of the known words."""
        row = {word: index for index, word in enumerate(vectors.words)}
        table = vectors.table.copy()
        table[[row[word] for word in self.known]] += adjustments * vectors.spread
        return replace(vectors, table=table)
