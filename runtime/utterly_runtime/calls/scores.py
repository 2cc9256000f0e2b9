"""Scores and chosen labels, held as arrays. They become Python objects only when they are read."""

from collections.abc import ItemsView, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from utterly_runtime.arrays import Bool, Float32

Labels = tuple[str, ...]


class Columns(dict[str, int]):
    """Each label's column, and in `names` each column's label."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__((name, column) for column, name in enumerate(names))
        self.names = tuple(names)


class Scores(Mapping[str, float]):
    """A view of an array, as a dict for each utterance is ten times larger."""

    __slots__ = ("_columns", "_row")

    def __init__(self, columns: Columns, row: Float32) -> None:
        self._columns = columns
        self._row = row

    def __getitem__(self, label: str) -> float:
        return float(self._row[self._columns[label]])

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def items(self) -> ItemsView[str, float]:
        return as_dict(self).items()

    def __repr__(self) -> str:
        return repr(as_dict(self))


def as_dict(scores: Mapping[str, float]) -> dict[str, float]:
    """`dict(scores)`, without a call for each label."""
    if isinstance(scores, Scores):
        return dict(zip(scores._columns.names, scores._row.tolist(), strict=True))
    return dict(scores)


@dataclass(slots=True, eq=False)
class Predictions:
    """One level's scores and labels, with a row for each call or for each utterance."""

    columns: Columns
    scores: Float32  # [n, labels]
    chosen: Bool  # [n, labels]

    def __len__(self) -> int:
        return len(self.scores)

    def rows(self, start: int, end: int) -> "Predictions":
        return Predictions(self.columns, self.scores[start:end], self.chosen[start:end])

    def labels(self) -> list[Labels]:
        """Each row's chosen labels."""
        names = self.columns.names
        labels: list[Labels] = [()] * len(self.chosen)
        rows, columns = self.chosen.nonzero()
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            labels[row] += (names[column],)
        return labels

    def scores_of(self, row: int) -> Mapping[str, float]:
        return Scores(self.columns, self.scores[row])

    def dicts(self) -> list[dict[str, float]]:
        """Each row's scores."""
        names = self.columns.names
        return [dict(zip(names, row, strict=True)) for row in self.scores.tolist()]


class CallPredictions(NamedTuple):
    """All that a model says of one call."""

    tokens: int
    call: Predictions  # one row
    utterances: Predictions
    unfamiliar: bool | None = None  # None: the bundle cannot tell
    model: str | None = None  # the bundle's id
