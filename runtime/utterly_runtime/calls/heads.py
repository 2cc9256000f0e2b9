"""From pooled features to scores and labels."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from utterly_runtime.arrays import Float32
from utterly_runtime.calls.scores import Scores
from utterly_runtime.calls.settings import LabelSet

# For more products than its cube, OpenBLAS wakes threads, which then spin on the engine's cores.
_BLOCK = 64


class Verdict(NamedTuple):
    labels: tuple[str, ...]
    scores: Scores


class Head:
    """One level's linear layer and its decision rule. With no labels it decides nothing."""

    def __init__(self, labels: LabelSet, weight: Float32, bias: Float32) -> None:
        self._names = labels.names
        self._scores_of = partial(Scores, {name: index for index, name in enumerate(labels.names)})
        self._thresholds = None if labels.thresholds is None else np.array(labels.thresholds)
        self._weight = weight.T.astype(np.float32, order="C")  # [features, labels]
        self._bias = bias.astype(np.float32)

    @classmethod
    def untrained(cls, features: int) -> "Head":
        return cls(LabelSet((), ()), np.zeros((0, features), np.float32), np.zeros(0, np.float32))

    def column(self, label: str) -> int:
        return self._names.index(label)

    def evidence(self, label: str, maxima: Float32) -> Float32:
        """What each of one row's maxima [features] adds to a label's logit."""
        weight = self._weight[:, self.column(label)]
        if self._thresholds is None:  # a softmax ignores what all labels share
            weight = weight - self._weight.mean(axis=1)
        added: Float32 = weight * maxima
        return added

    def __call__(self, maxima: Float32, added: Float32 | None = None) -> list[Verdict]:
        """A verdict for each row of `maxima` [n, features], with `added` to its logits."""
        return list(map(Verdict, *self.decide(maxima, added)))

    def decide(
        self, maxima: Float32, added: Float32 | None = None
    ) -> tuple[list[tuple[str, ...]], list[Scores]]:
        """Each row's labels, and each row's scores."""
        logits = self._logits(maxima)
        if added is not None:
            logits += added
        labels: list[tuple[str, ...]]
        if self._thresholds is None:
            scores = np.exp(logits - logits.max(axis=1, keepdims=True))
            scores /= scores.sum(axis=1, keepdims=True)
            labels = [(self._names[column],) for column in scores.argmax(axis=1).tolist()]
        else:
            scores = 1 / (1 + np.exp(-np.maximum(logits, -80)))  # exp(89) overflows float32
            labels = [()] * len(scores)
            for cell in np.flatnonzero(scores >= self._thresholds).tolist():
                row, column = divmod(cell, len(self._names))
                labels[row] += (self._names[column],)
        return labels, list(map(self._scores_of, scores))

    def _logits(self, maxima: Float32) -> Float32:
        """`maxima @ weight.T + bias`, in blocks that BLAS takes on this thread."""
        features, labels = self._weight.shape
        depth = math.gcd(features, _BLOCK)
        weights = self._weight.reshape(features // depth, depth, labels)
        blocks = maxima.reshape(len(maxima), features // depth, depth).transpose(1, 0, 2)
        step = max(_BLOCK**2 // max(labels, _BLOCK // 2), 1)
        logits = np.empty((len(maxima), labels), np.float32)
        for first in range(0, len(maxima), step):
            rows = slice(first, first + step)
            np.add.reduce(blocks[:, rows] @ weights, out=logits[rows])
        logits += self._bias
        return logits
