"""Logistic regression on sparse rows, for the baselines and for a call's bag-of-words logits."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from utterly_runtime.arrays import Bool, Float32
from utterly_runtime.engines.machine import usable_cores

Sparse = Any  # a SciPy matrix, with a row for each example

_INVERSE_PENALTIES = (1, 10, 100)
_MOST_THREADS = 8  # each has its own copy of the rows
_CERTAIN = 20.0  # the logit of a label that training saw always, or never
_TOLERANCE = 0.01  # liblinear's own default

# Every label against every row costs labels * rows. Past this many labels, each has its share of
# so many passes over the rows, so that the whole costs no more than they do.
_PASSES = 100
_FEWEST_NEGATIVES, _NEGATIVES_FOR_A_POSITIVE = 512, 4
_TELLING_FEATURES = 64  # of a label, by which the negatives that resemble it are found


@dataclass(frozen=True)
class Linear:
    weights: Float32  # [features, labels]
    biases: Float32

    def __call__(self, rows: Sparse) -> Float32:
        return np.asarray(rows @ self.weights + self.biases, np.float32)


def fit_linear(
    rows: Sparse,
    targets: Float32,
    merit: Callable[[Linear], float],
    *,
    balanced: bool,
    progress: Callable[[Sequence[Any]], Iterable[Any]] = iter,
) -> Linear:
    """A regression for each column of 0 and 1, under the penalty that has the highest merit."""
    problem = _Problem(rows, targets, balanced=balanced)
    biases = np.where(targets[0], _CERTAIN, -_CERTAIN).astype(np.float32)
    columns = np.flatnonzero(np.ptp(targets, axis=0)).tolist()
    models = [
        Linear(np.zeros((rows.shape[1], len(biases)), np.float32), biases.copy())
        for _ in _INVERSE_PENALTIES
    ]
    with ThreadPoolExecutor(min(_MOST_THREADS, usable_cores())) as pool:
        jobs = [pool.submit(problem.fit, column, models) for column in columns]
        try:
            for job in progress(jobs):
                job.result()
        finally:
            pool.shutdown(cancel_futures=True)
    return max(models, key=merit)


class _Problem:
    def __init__(self, rows: Sparse, targets: Float32, *, balanced: bool) -> None:
        self._rows, self._targets = rows.tocsr(), sparse.csc_matrix(targets)
        self._balanced = balanced

    def fit(self, column: int, models: Sequence[Linear]) -> None:
        """Fills in one label of each penalty's model."""
        count, positives = self._rows.shape[0], self._targets[:, column].indices
        rows, truth, weights = self._rows_for(positives)
        if self._balanced:
            weights *= count / 2 / np.where(truth, len(positives), count - len(positives))
        # liblinear scales its tolerance by the positives' share of the rows that it is given.
        tolerance = _TOLERANCE * len(truth) / count
        for model, inverse_penalty in zip(models, _INVERSE_PENALTIES, strict=True):
            regression = LogisticRegression(C=inverse_penalty, solver="liblinear", tol=tolerance)
            regression.fit(rows, truth, weights)
            model.weights[:, column] = regression.coef_[0]
            model.biases[column] = regression.intercept_[0]

    def _rows_for(self, positives: NDArray[np.int32]) -> tuple[Sparse, Bool, NDArray[np.float64]]:
        """The positives, the negatives most like them, and one row that stands for all the rest.

        The rest score alike, far from the boundary, so their mean has nearly their gradient.
        A random sample of them would add its noise to the weights.
        """
        count, labels = self._targets.shape
        kept = len(positives) + max(
            _PASSES * count // labels, _FEWEST_NEGATIVES, _NEGATIVES_FOR_A_POSITIVE * len(positives)
        )
        if kept >= count:
            return self._rows, np.isin(np.arange(count), positives), np.ones(count)
        excess = self._rows[positives].mean(axis=0).A1 - self._total / count
        telling = excess.argsort()[-_TELLING_FEATURES:]
        likeness = self._by_feature[:, telling] @ excess[telling]
        likeness[positives] = np.inf
        chosen = np.argpartition(-likeness, kept)[:kept]
        rows = self._rows[chosen]
        rest = sparse.csr_matrix((self._total - rows.sum(axis=0).A1) / (count - kept))
        truth = np.append(np.isin(chosen, positives), False)
        return sparse.vstack([rows, rest], "csr"), truth, np.append(np.ones(kept), count - kept)

    @cached_property
    def _by_feature(self) -> Sparse:
        return self._rows.tocsc()

    @cached_property
    def _total(self) -> NDArray[np.float64]:
        total: NDArray[np.float64] = self._rows.sum(axis=0, dtype=np.float64).A1
        return total
