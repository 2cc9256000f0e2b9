"""Seeded work for the benchmarks: lengths of chats and calls, and made-up calls of those lengths.

Only numpy is needed. Lengths are in tokens.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from utterly_runtime.arrays import Int32, offsets_of
from utterly_runtime.calls.packing import SpannedTokens

EIGHT_CALLS = (1_200, 310, 2_890, 450, 750, 1_800, 600, 900)
LABELS = (15, 31)  # of calls, and of utterances

_UTTERANCE_TOKENS = 15  # on average, with the speaker's
_LEXICON_WORDS = 5_000


def chat_lengths(count: int, seed: int = 0) -> list[int]:
    return _lengths(count, seed, mean=252, deviation=92, longest=1_024)


def call_lengths(count: int, seed: int = 0) -> list[int]:
    return _lengths(count, seed, mean=1_112, deviation=878, longest=4_056)


def _lengths(count: int, seed: int, *, mean: int, deviation: int, longest: int) -> list[int]:
    variance = np.log1p((deviation / mean) ** 2)
    drawn = np.random.default_rng(seed).lognormal(np.log(mean) - variance / 2, variance**0.5, count)
    return [int(length) for length in np.clip(drawn, 2, longest)]


BATCHES: Mapping[str, Sequence[int]] = {
    "1 chat": [252],
    "8 chats": chat_lengths(8),
    "64 chats": chat_lengths(64),
    "1 call": [1_112],
    "8 calls": EIGHT_CALLS,
    "64 calls": call_lengths(64),
}
GROWTH: Mapping[str, Sequence[int]] = {f"{2**n:,} tokens": [2**n] for n in range(12, 17)}


def token_sequences(lengths: Iterable[int], vocabulary: int, seed: int = 0) -> list[SpannedTokens]:
    """Random tokens cut into utterances, for a benchmark that starts after the tokenizer."""
    rng = np.random.default_rng(seed)
    return [
        SpannedTokens(rng.integers(vocabulary, size=n, dtype=np.int32), _utterance_bounds(n, rng))
        for n in lengths
    ]


def text_calls(lengths: Iterable[int], seed: int = 0) -> list[dict[str, Any]]:
    """Calls whose lengths are exact under a tokenizer that knows every word of the `lexicon`."""
    rng = np.random.default_rng(seed)
    zipf = 1 / np.arange(1, _LEXICON_WORDS + 1)

    def call(index: int, length: int) -> dict[str, Any]:
        words = [lexicon()[rank] for rank in rng.choice(len(zipf), length, p=zipf / zipf.sum())]
        bounds = _utterance_bounds(length, rng)
        utterances = [
            # The speaker's token takes the first word's place.
            {"speaker": ("agent", "customer")[turn % 2], "text": " ".join(words[start + 1 : end])}
            for turn, (start, end) in enumerate(pairwise(bounds))
        ]
        return {"id": f"call-{index}", "utterances": utterances}

    return [call(index, length) for index, length in enumerate(lengths)]


@cache
def lexicon() -> tuple[str, ...]:
    """Made-up words, commonest and shortest first, about as long in running text as English."""
    rng = np.random.default_rng(0)
    syllables = [consonant + vowel for consonant in "bdfghklmnprstvw" for vowel in "aeiou"]
    words: dict[str, None] = {}
    while len(words) < _LEXICON_WORDS:
        words["".join(rng.choice(syllables, int(np.log10(10 + len(words) * 4))))] = None
    return tuple(words)


def _utterance_bounds(length: int, rng: np.random.Generator) -> Int32:
    bounds = offsets_of(1 + rng.geometric(1 / (_UTTERANCE_TOKENS - 1), length))
    return np.append(bounds[bounds < length - 1], np.int32(length))
