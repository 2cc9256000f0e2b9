"""Bag-of-words logits for a call's labels, which are added to the network's.

A maximum tells whether something was said, but not how often, and a long call's topic is a matter
of how often. So each token adds to each label's logit, as in a linear model on counts:

    call logits = head(max-pooled features) + sum of the tokens' rows / (tokens + usual_tokens)

`usual_tokens` is the median length of the labelled training calls. The sum is taken on the host,
so it is the same on every engine, and exact in windows and live.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from utterly_runtime.arrays import Float32, Int32
from utterly_runtime.bundle import BAG_OF_WORDS, Bundle
from utterly_runtime.parts import read_arrays

Tally = NDArray[np.float64]  # [labels]; a live call adds to it thousands of times

_FEWEST_COUNTED = 400  # fewer tokens are summed faster one by one


@dataclass(frozen=True)
class BagOfWords:
    table: Float32  # [vocabulary, labels]
    # A tally is divided by the call's tokens and these, so a few words cannot decide a call.
    usual_tokens: int

    @classmethod
    def from_bundle(cls, bundle: Bundle, vocabulary: int, labels: int) -> "BagOfWords | None":
        if BAG_OF_WORDS not in bundle:
            return None
        shapes = {"table": (vocabulary, labels), "usual_tokens": (1,)}
        tensors = read_arrays(bundle, BAG_OF_WORDS, shapes)
        return cls(tensors["table"], int(tensors["usual_tokens"][0]))

    @classmethod
    def none(cls, vocabulary: int) -> "BagOfWords":
        return cls(np.zeros((vocabulary, 0), np.float32), 0)

    @property
    def labels(self) -> int:
        return int(self.table.shape[1])

    def to_bytes(self) -> bytes:
        usual = np.array([self.usual_tokens], np.int64)
        return safetensors.numpy.save({"table": self.table, "usual_tokens": usual})

    def tally(self, tokens: Int32) -> Tally:
        if len(tokens) < _FEWEST_COUNTED or not self.labels:
            summed: Tally = np.add.reduce(self.table.take(tokens, axis=0), dtype=np.float64)
            return summed
        counts = np.bincount(tokens)
        (distinct,) = (counts > 0).nonzero()
        rows = self.table.take(distinct, axis=0).astype(np.float64)
        # Not `@`, for which BLAS would wake threads on the engine's cores.
        weighted: Tally = np.einsum("t,tl->l", counts[distinct].astype(np.float64), rows)
        return weighted

    def logits(self, tally: Tally, tokens: int) -> Float32:
        """What a call of so many tokens adds to its labels' logits."""
        return (tally / (tokens + self.usual_tokens)).astype(np.float32)

    def __call__(self, calls: Sequence[Int32]) -> Float32:
        """What each whole call adds: [calls, labels]."""
        rows = [self.logits(self.tally(tokens), len(tokens)) for tokens in calls]
        return np.array(rows, np.float32).reshape(len(calls), self.table.shape[1])
