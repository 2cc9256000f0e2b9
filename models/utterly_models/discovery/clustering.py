"""Groups embeddings, into as many groups as they show.

Each vector is first averaged with its mutual nearest neighbours, which draws a topic together
whatever its size. Average linkage then gives a tree, which is cut where the silhouette is best.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph
from sklearn.preprocessing import normalize

from utterly_runtime.arrays import Float32

Integers = NDArray[np.int64]

_FEWEST_OF_A_TOPIC = 3  # records
_SMALLEST_SHARE = 1 / 400  # for a topic, of the distinct records: a flood of copies hides no topic
_MOST_LINKED = 6_000  # the tree takes quadratic time, so any more vectors go with their neighbours
_NEIGHBOURS, _ROUNDS, _SHARPNESS = 10, 3, 3  # a neighbour weighs as this power of its cosine
_CUTS, _MOST_BRANCHES = 60, 1_000
# Small groups have a better silhouette by chance. This is its relative cost of a group a vector.
_COST_OF_A_GROUP = 0.7
# A group within this cosine distance is no better for being tighter, or each form letter or
# usual way of asking would be a topic.
_LEAST_SPREAD = 0.3
_AS_GOOD = 0.02  # of the best worth: its peak is often flat, and the middle of that is steadier


def cluster(vectors: Float32, counts: Integers, wanted: int | None, seed: int) -> Integers:
    """Each distinct vector's group, from 0. `counts` says how many records have the vector."""
    rng = np.random.default_rng(seed)
    chosen = np.sort(np.argsort(rng.exponential(1 / counts))[:_MOST_LINKED])
    groups = _best_cut(vectors[chosen], counts[chosen], wanted)
    if len(chosen) == len(vectors):
        return groups
    voters = KNeighborsClassifier(_NEIGHBOURS, weights=lambda gaps: _weights(gaps) + 1e-9)
    every: Integers = voters.fit(vectors[chosen], groups).predict(vectors)
    every[chosen] = groups
    return every


def _best_cut(vectors: Float32, counts: Integers, wanted: int | None) -> Integers:
    together = np.zeros(len(vectors), np.int64)
    if len(vectors) < 2 or wanted == 1:
        return together

    def worth(groups: Integers) -> float:
        cost = _COST_OF_A_GROUP * (groups.max() + 1) / len(groups)
        return _silhouette(vectors, counts, groups) * float(np.exp(-cost))

    cuts = list(_cuts(_smoothed(vectors), counts, wanted)) or [together]
    worths = np.array([worth(groups) if groups.any() else 0 for groups in cuts])
    margin = 0 if wanted else _AS_GOOD * abs(worths.max())
    good = [own for own, at in zip(cuts, worths, strict=True) if at >= worths.max() - margin]
    return good[len(good) // 2]


def _weights(distances: Float32) -> Float32:
    weights: Float32 = (1 - distances**2 / 2).clip(0) ** _SHARPNESS
    return weights


def _smoothed(vectors: Float32) -> Float32:
    graph = kneighbors_graph(vectors, min(_NEIGHBOURS, len(vectors) - 1), mode="distance")
    graph.data = _weights(graph.data).astype(np.float32)
    graph = graph.minimum(graph.T)  # or a small topic would be drawn into its neighbours
    for _ in range(_ROUNDS):
        vectors = normalize(vectors + graph @ vectors)
    return vectors


def _cuts(vectors: Float32, counts: Integers, wanted: int | None) -> Iterator[Integers]:
    """Each keeps the branches that are large enough, or the `wanted` largest."""
    distances = 1 - squareform(vectors @ vectors.T, checks=False)
    tree = hierarchy.linkage(distances.clip(0, out=distances), "average")
    tree[:, 2] = np.arange(len(tree))  # ties would make a cut skip some numbers of branches
    fewest = max(_FEWEST_OF_A_TOPIC, _SMALLEST_SHARE * len(vectors))
    most = min(len(vectors), max(_MOST_BRANCHES, 3 * (wanted or 0)))
    for branches in np.unique(np.geomspace(wanted or 2, most, _CUTS).round()):
        groups = hierarchy.fcluster(tree, branches, "maxclust") - 1
        sizes = np.bincount(groups, counts)
        kept = np.argsort(-sizes, kind="stable")[: wanted or (sizes >= fewest).sum()]
        if len(kept) > 1:
            yield _gathered(vectors, groups, kept)


def _gathered(vectors: Float32, groups: Integers, kept: Integers) -> Integers:
    """The vectors of the other groups go to the nearest of those `kept`."""
    numbers = np.full(groups.max() + 1, -1)
    numbers[kept] = range(len(kept))
    gathered = numbers[groups]
    centres = normalize(sums_by(groups, vectors)[kept])
    gathered[gathered < 0] = (vectors[gathered < 0] @ centres.T).argmax(axis=1)
    return gathered


def _silhouette(vectors: Float32, counts: Integers, groups: Integers) -> float:
    """By cosine, for which a group's sum gives all its distances: scikit-learn's is quadratic."""
    sizes, rows = np.bincount(groups), np.arange(len(groups))
    totals = vectors @ sums_by(groups, vectors).T  # [n, groups]
    inside = 1 - (totals[rows, groups] - 1) / np.maximum(sizes[groups] - 1, 1)
    inside = np.where(alone := sizes[groups] == 1, 0, inside).clip(_LEAST_SPREAD)
    totals[rows, groups] = -np.inf
    outside = 1 - (totals / sizes).max(axis=1)
    widths = (outside - inside) / np.maximum(inside, outside)
    widths[alone & (counts < _FEWEST_OF_A_TOPIC)] = 0  # but a text with copies may be a topic
    return float(widths.mean())


def sums_by(groups: Integers, vectors: Float32) -> Float32:
    ones = np.ones(len(groups), np.float32)
    sums: Float32 = sparse.csr_array((ones, (groups, np.arange(len(groups))))) @ vectors
    return sums
