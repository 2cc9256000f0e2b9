"""Picks unlabelled records that are unsure, typical of many others, and unlike each other.

The least sure records alone are mostly odd ones, and a model learns less from them than from
random ones. This is greedy facility location, weighted by doubt (Wei, Iyer and Bilmes 2015).
"""

import heapq
from collections.abc import Sequence

import numpy as np
from sklearn.preprocessing import normalize

from utterly_models.teachers.cache import Embeddings
from utterly_models.training.axes import principal_axes
from utterly_runtime.arrays import Float32

_CANDIDATES_A_PICK = 15  # only candidates are given to the teacher
_FEWEST_CANDIDATES, _MOST_CANDIDATES = 1_000, 6_000
_MOST_KNOWN = 2_000
_ENOUGH_DOUBT = 0.5  # a record with more doubt is worth no more
_WIDTH = 64


def pick_unsure(
    texts: Sequence[str],
    doubts: Float32,
    known: Sequence[str],
    count: int,
    embeddings: Embeddings,
    seed: int,
) -> list[int]:
    """Positions in `texts`, the best first. Doubts are from 0 to 1, and `known` have labels."""
    if not (count := min(count, len(texts))):
        return []
    rng, weights = np.random.default_rng(seed), (doubts / _ENOUGH_DOUBT).clip(1e-6, 1)
    wanted = np.clip(_CANDIDATES_A_PICK * count, _FEWEST_CANDIDATES, _MOST_CANDIDATES)
    candidates = np.argsort(rng.exponential(1 / weights))[: max(wanted, count)]
    read = [texts[at] for at in candidates]
    read += [known[at] for at in rng.permutation(len(known))[:_MOST_KNOWN]]
    vectors = embeddings(read, "records")
    vectors = normalize(vectors - vectors.mean(axis=0))
    own, others = np.split(normalize(vectors @ principal_axes(vectors, _WIDTH)), [len(candidates)])
    covered = (own @ others.T).max(axis=1, initial=0)
    return [int(candidates[at]) for at in _cover(own, weights[candidates], covered, count)]


def _cover(vectors: Float32, weights: Float32, covered: Float32, count: int) -> list[int]:
    """A gain only falls as others are picked, so it is worked out again only when it leads."""

    def gain(at: int) -> float:
        return float(weights[at] * ((vectors @ vectors[at] - covered).clip(0) @ weights))

    waiting, picked = [(-np.inf, at) for at in range(len(vectors))], list[int]()
    while len(picked) < count:
        _, at = heapq.heappop(waiting)
        if (entry := (-gain(at), at)) > (waiting[0] if waiting else entry):
            heapq.heappush(waiting, entry)
        else:
            picked.append(at)
            covered = np.maximum(covered, vectors @ vectors[at])
    return picked
