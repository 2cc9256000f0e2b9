"""From a ticket's named features to the network's two feature inputs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from utterly_runtime.arrays import Float32
from utterly_runtime.text.columns import column_name
from utterly_runtime.text.hashing import Spelling
from utterly_runtime.text.numbers import parse_number
from utterly_runtime.tickets.records import FeatureValue, Ticket

_MISSING = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null"})
_SAME_CATEGORY = {"true": "yes", "false": "no"}


@dataclass(frozen=True)
class Continuous:
    """A number, scaled by its rank in the training data, so that no outlier sways the network."""

    name: str
    knots: tuple[float, ...]  # rising
    scaled: tuple[float, ...]  # at each knot; linear between them and flat beyond


@dataclass(frozen=True)
class Categorical:
    name: str
    categories: tuple[str, ...]


@dataclass(frozen=True)
class FeatureSchema:
    continuous: tuple[Continuous, ...] = ()
    categorical: tuple[Categorical, ...] = ()

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.continuous + self.categorical]

    @property
    def widths(self) -> tuple[int, int]:
        """A number takes two columns, its value and whether it is known; a category takes one."""
        return 2 * len(self.continuous), sum(len(f.categories) for f in self.categorical)


class FeatureEncoder:
    """A missing value or an unseen category is all zeros, as training has taught the network."""

    def __init__(self, schema: FeatureSchema, spell: Spelling) -> None:
        self.schema = schema
        self._spell = spell
        pairs = [(f.name, category) for f in schema.categorical for category in f.categories]
        self._columns = {pair: column for column, pair in enumerate(pairs)}

    def __call__(self, tickets: Sequence[Ticket]) -> tuple[Float32, Float32]:
        continuous, categorical = (
            np.zeros((len(tickets), width), np.float32) for width in self.schema.widths
        )
        rows = [named_features(ticket) for ticket in tickets]
        for index, feature in enumerate(self.schema.continuous):
            values = numbers_of(feature.name, tickets, [row.get(feature.name) for row in rows])
            known = ~np.isnan(values)
            continuous[known, 2 * index] = np.interp(values[known], feature.knots, feature.scaled)
            continuous[:, 2 * index + 1] = known
        for name in (feature.name for feature in self.schema.categorical):
            for index, row in enumerate(rows):
                category = self._spell(as_category(row.get(name)))
                if (column := self._columns.get((name, category))) is not None:
                    categorical[index, column] = 1
        return continuous, categorical


def named_features(ticket: Ticket) -> dict[str, FeatureValue]:
    return {column_name(name): value for name, value in ticket.features.items()}


def is_missing(value: FeatureValue) -> bool:
    return value is None or str(value).strip().casefold() in _MISSING


def as_category(value: FeatureValue) -> str:
    """One spelling for 3, 3.0 and '3', and for True, 'TRUE' and 'yes'. Empty where missing."""
    if is_missing(value):
        return ""
    text = " ".join(str(value).casefold().split()).removesuffix(".0")
    return _SAME_CATEGORY.get(text, text)


def as_number(value: FeatureValue) -> float:
    """NaN where missing. A ValueError says what is wrong with the value, without quoting it."""
    if is_missing(value):
        return math.nan
    number = float(value) if isinstance(value, bool | float) else parse_number(str(value))
    if math.isinf(number):
        raise ValueError("is not a finite number")
    return number


def numbers_of(
    name: str, tickets: Sequence[Ticket], values: Sequence[FeatureValue]
) -> NDArray[np.float64]:
    numbers = np.empty(len(tickets))
    for index, (ticket, value) in enumerate(zip(tickets, values, strict=True)):
        try:
            numbers[index] = as_number(value)
        except ValueError as error:
            raise ticket.error(
                f"feature {name!r} {error}: write it as 1234.5, or leave it empty"
            ) from None
    return numbers
