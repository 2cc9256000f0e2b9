"""Rows of labels and scores as JSON holds them: every score, or only the highest."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Protocol

import numpy as np

from utterly_runtime.arrays import Bool
from utterly_runtime.calls.scores import Columns, Labels, Predictions

_SCORES_AT_ONCE = 65_536  # as Python objects, of about 100 bytes each

Row = tuple[Labels, dict[str, float]]


class Scored(Protocol):
    labels: Labels
    scores: dict[str, float]


class Received(Predictions):
    """A client's scores are plain dicts, which its program can hand to `json` as they are."""

    def scores_of(self, row: int) -> dict[str, float]:
        return dict(zip(self.columns.names, self.scores[row].tolist(), strict=True))


class _Highest(Predictions):
    """Each row has scores for labels of its own, so there are no columns."""

    def __init__(self, rows: Sequence[Scored]) -> None:
        super().__init__(columns_of(()), *(np.zeros((len(rows), 0), own) for own in ("f", "?")))
        self._rows = rows

    def labels(self) -> list[Labels]:
        return [row.labels for row in self._rows]

    def scores_of(self, row: int) -> dict[str, float]:
        return self._rows[row].scores


def rows_of(predictions: Predictions, top: int | None) -> Iterator[Row]:
    """A few at a time, so that a large answer is never all Python objects."""
    names = predictions.columns.names
    step = max(_SCORES_AT_ONCE // max(len(names), 1), 1)
    for start in range(0, len(predictions), step):
        block = predictions.rows(start, start + step)
        if top is None:
            yield from zip(block.labels(), block.dicts(), strict=True)
            continue
        best = np.argsort(-block.scores, axis=1, kind="stable")[:, :top]
        highest = np.take_along_axis(block.scores, best, axis=1).tolist()
        for labels, columns, scores in zip(block.labels(), best.tolist(), highest, strict=True):
            yield labels, dict(zip(map(names.__getitem__, columns), scores, strict=True))


def predictions_of(rows: Sequence[Scored], top: int | None) -> Predictions:
    if top is not None:
        return _Highest(rows)
    columns = columns_of(tuple(rows[0].scores) if rows else ())
    scores = np.array([[row.scores[name] for name in columns] for row in rows], np.float32)
    return Received(columns, scores, chosen_of(columns, [row.labels for row in rows]))


def chosen_of(columns: Columns, rows: Sequence[Labels]) -> Bool:
    chosen = np.zeros((len(rows), len(columns)), np.bool_)
    for row, labels in enumerate(rows):
        for label in labels:
            chosen[row, columns[label]] = True
    return chosen


@lru_cache(16)
def columns_of(names: Labels) -> Columns:
    """A model's results share one."""
    return Columns(names)
