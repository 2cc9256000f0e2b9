"""Logistic regression on sparse rows, for the baselines and for a call's bag-of-words logits."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from utterly_runtime.arrays import Float32

Sparse = Any  # a SciPy matrix, with a row for each example

_INVERSE_PENALTIES = (1, 10, 100)
_MOST_THREADS = 8  # each has its own copy of the rows
_CERTAIN = 20.0  # the logit of a label that training saw always, or never


@dataclass(frozen=True)
class Linear:
    weights: Float32  # [features, labels]
    biases: Float32

    def __call__(self, rows: Sparse) -> Float32:
        return np.asarray(rows @ self.weights + self.biases, np.float32)


def fit_linear(
    rows: Sparse, targets: Float32, merit: Callable[[Linear], float], *, balanced: bool
) -> Linear:
    """A regression for each column of 0 and 1, under the penalty that has the highest merit."""
    return max((_fit(rows, targets, c, balanced) for c in _INVERSE_PENALTIES), key=merit)


def _fit(rows: Sparse, targets: Float32, inverse_penalty: float, balanced: bool) -> Linear:
    weights = np.zeros((rows.shape[1], targets.shape[1]), np.float32)
    biases = np.where(targets[0], _CERTAIN, -_CERTAIN).astype(np.float32)

    def fit_column(column: int) -> None:
        regression = LogisticRegression(
            C=inverse_penalty,
            solver="liblinear",
            tol=0.01,  # liblinear's own default
            class_weight="balanced" if balanced else None,
        ).fit(rows, targets[:, column])
        weights[:, column], biases[column] = regression.coef_[0], regression.intercept_[0]

    with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as pool:
        list(pool.map(fit_column, np.flatnonzero(np.ptp(targets, axis=0))))
    return Linear(weights, biases)
