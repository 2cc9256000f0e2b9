"""Tells a record that is like nothing that the model learnt from.

The network's features of the training records are summed up as a few prototypes. A record's
familiarity falls with its Mahalanobis distance from the nearest, and rises with the lead of its
best logit. Either alone misses a new request that is worded like a known one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import safetensors.numpy

from utterly_runtime.arrays import Float32
from utterly_runtime.bundle import PROTOTYPES, Bundle
from utterly_runtime.parts import read_arrays


@dataclass(frozen=True)
class Prototypes:
    centre: Float32  # [features], from which each record's direction is taken
    whitening: Float32  # [features, features]
    points: Float32  # [prototypes, features], whitened
    weights: Float32  # [2]: of the distance, and of the lead
    # The least familiarity of an ordinary record, at some numbers of tokens and linear between.
    # A few words are less typical of anything than a whole record is.
    lengths: Float32
    thresholds: Float32

    @classmethod
    def from_bundle(cls, bundle: Bundle, features: int) -> "Prototypes | None":
        if PROTOTYPES not in bundle:
            return None
        shapes = {
            "centre": (features,),
            "whitening": (features, features),
            "points": (-1, features),
            "weights": (2,),
            "lengths": (-1,),
            "thresholds": (-1,),
        }
        return cls(**read_arrays(bundle, PROTOTYPES, shapes))

    def to_bytes(self) -> bytes:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return safetensors.numpy.save({k: np.ascontiguousarray(v, "f4") for k, v in arrays.items()})

    def distances(self, features: Float32) -> Float32:
        """Each row's, from its nearest prototype."""
        # Not `@`, for which BLAS would wake threads on the engine's cores.
        moved = features - self.centre
        moved /= np.sqrt(_squares(moved))[:, None] + np.float32(1e-12)
        white = np.einsum("nf,wf->nw", moved, self.whitening)
        nearest = (self._halves - np.einsum("nw,pw->np", white, self.points)).min(axis=1)
        distances: Float32 = np.sqrt(np.maximum(_squares(white) + 2 * nearest, 0))
        return distances

    def familiarity(self, distances: Float32, logits: Float32) -> Float32:
        familiarity: Float32 = self.weights[1] * leads(logits) - self.weights[0] * distances
        return familiarity

    @cached_property
    def _halves(self) -> Float32:
        return _squares(self.points) / 2


def leads(logits: Float32) -> Float32:
    """How far each row's best logit is above its mean. A level with no labels has no lead."""
    if not (labels := logits.shape[1]):
        return np.zeros(len(logits), np.float32)
    above: Float32 = logits.max(axis=1) - logits.sum(axis=1) / labels
    return above


def are_unfamiliar(
    prototypes: Prototypes | None, features: Float32, logits: Float32, lengths: Sequence[int]
) -> Sequence[bool | None]:
    """None for each record where the bundle has no prototypes."""
    if prototypes is None:
        return [None] * len(lengths)
    least = np.interp(lengths, prototypes.lengths, prototypes.thresholds)
    familiarity = prototypes.familiarity(prototypes.distances(features), logits)
    unfamiliar: list[bool] = (familiarity < least).tolist()
    return unfamiliar


def _squares(rows: Float32) -> Float32:
    squares: Float32 = np.einsum("nf,nf->n", rows, rows)
    return squares
