"""From pooled features to logits, and from logits to scores and labels.

An engine applies the linear layers to all that it pools. They stand here too for the features that
the host merges, and for the engines that run on the host.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from utterly_runtime.arrays import Arrays, Float32
from utterly_runtime.calls.bag_of_words import BagOfWords, Tally
from utterly_runtime.calls.packing import CallOutput, Packed
from utterly_runtime.calls.scores import Columns, Predictions
from utterly_runtime.calls.settings import CallSettings, LabelSet
from utterly_runtime.occlusion import softmax_log_odds
from utterly_runtime.prototypes import Prototypes, are_unfamiliar

# Past its cube in multiply-accumulates, OpenBLAS wakes threads that spin on the engine's cores.
_BLOCK = 64
_LARGEST_EXPONENT = np.float32(80)  # exp(89) overflows float32
_ONE = np.float32(1)


class Head:
    """One level's linear layer and its decision rule. With no labels it decides nothing."""

    def __init__(self, labels: LabelSet, weight: Float32, bias: Float32) -> None:
        self.columns = Columns(labels.names)
        self.weight = weight.T.astype(np.float32, order="C")  # [features, labels]
        self.bias = bias.astype(np.float32)
        self._multi_class = labels.multi_class
        self._thresholds = None if labels.thresholds is None else np.array(labels.thresholds)

    @classmethod
    def untrained(cls, features: int) -> Self:
        return cls(LabelSet((), ()), np.zeros((0, features), np.float32), np.zeros(0, np.float32))

    def logits(self, max_pooled: Float32) -> Float32:
        """[n, features] -> [n, labels], in blocks that BLAS takes on this thread."""
        if len(max_pooled) * self.weight.size <= _BLOCK**3:
            logits: Float32 = max_pooled.dot(self.weight)
        else:
            features, labels = self.weight.shape
            depth = math.gcd(features, _BLOCK)
            weights = self.weight.reshape(features // depth, depth, labels)
            blocks = max_pooled.reshape(len(max_pooled), features // depth, depth).transpose(
                1, 0, 2
            )
            step = max(_BLOCK**2 // max(labels, _BLOCK // 2), 1)
            logits = np.empty((len(max_pooled), labels), np.float32)
            for first in range(0, len(max_pooled), step):
                rows = slice(first, first + step)
                np.add.reduce(blocks[:, rows] @ weights, out=logits[rows])
        logits += self.bias
        return logits

    def predict(self, logits: Float32) -> Predictions:
        if self._multi_class:
            scores = np.exp(logits - logits.max(axis=1, keepdims=True))
            scores /= scores.sum(axis=1, keepdims=True)
            chosen = scores.argmax(axis=1, keepdims=True) == np.arange(len(self.columns))
            if self._thresholds is not None:
                chosen &= scores >= self._thresholds
        else:
            scores = _ONE / (_ONE + np.exp(np.minimum(-logits, _LARGEST_EXPONENT)))
            chosen = scores >= self._thresholds
        return Predictions(self.columns, scores, chosen)

    def log_odds(self, logits: Float32, label: str) -> Float32:
        """Of one label's scores: [n, labels] -> [n]."""
        column = self.columns[label]
        return softmax_log_odds(logits, column) if self._multi_class else logits[:, column]


@dataclass(frozen=True)
class Heads:
    call: Head
    utterance: Head
    bag_of_words: BagOfWords
    prototypes: Prototypes | None = None

    @classmethod
    def from_weights(
        cls,
        settings: CallSettings,
        weights: Arrays,
        bag_of_words: BagOfWords | None,
        prototypes: Prototypes | None = None,
    ) -> Self:
        def head(name: str, labels: LabelSet | None) -> Head:
            if labels is None:
                return Head.untrained(settings.architecture.features)
            return Head(labels, weights[f"{name}.weight"], weights[f"{name}.bias"])

        return cls(
            head("call_head", settings.call_labels),
            head("utterance_head", settings.utterance_labels),
            bag_of_words or BagOfWords.none(settings.architecture.vocabulary),
            prototypes,
        )

    def output(self, batch: Packed, spans: Float32) -> CallOutput:
        """An engine's output, from the max-pooled features [S, features] of the batch's spans."""
        offsets = pairwise(batch.span_offsets.tolist())
        calls = np.array([np.maximum.reduce(spans[start:end]) for start, end in offsets])
        kept = np.concatenate([spans, calls])[batch.kept] if len(batch.kept) else spans[:0]
        return CallOutput(self.utterance.logits(spans), self.call.logits(calls), kept)

    def predict_calls(
        self, logits: Float32, features: Float32, tallies: Sequence[Tally], tokens: Sequence[int]
    ) -> tuple[Predictions, Sequence[bool | None]]:
        """Their labels, and which are unfamiliar. `logits` [n, labels] are the network's alone."""
        if self.bag_of_words.labels:
            logits = logits + list(map(self.bag_of_words.logits, tallies, tokens))
        logits = logits.astype(np.float32, copy=False)
        return self.call.predict(logits), are_unfamiliar(self.prototypes, features, logits, tokens)
