"""Infers which features are numbers and which are categories, and fits their scaling."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from utterly_models.tickets.unfit_columns import gives_label_away, looks_personal
from utterly_models.training.privacy import FEWEST_RECORDS, has_long_number, is_private
from utterly_runtime.errors import InputError
from utterly_runtime.text.columns import column_name
from utterly_runtime.text.hashing import Spelling
from utterly_runtime.text.numbers import readings
from utterly_runtime.tickets.features import (
    Categorical,
    Continuous,
    FeatureSchema,
    as_category,
    is_missing,
    named_features,
    numbers_of,
)
from utterly_runtime.tickets.records import FeatureValue, Ticket

Role = Literal["continuous", "categorical", "ignore"]

MOST_CATEGORIES = 256
_KNOTS = 33
_FINEST_KNOT = 1e-4  # of its own size
# A column that is this numeric is a number column with mistakes, which the user should hear of.
_MOSTLY_NUMBERS = 0.9
_IDENTIFIERS = ("id", "zip", "code", "postcode")  # as the last word of a column's name


@dataclass(frozen=True)
class InferredFeatures:
    schema: FeatureSchema
    ignored: dict[str, str]  # each column that is left out, and why

    def types(self) -> dict[str, str]:
        """What each column is taken for, in words."""
        numbers, categories = self.schema.continuous, self.schema.categorical
        return (
            {own.name: "continuous" for own in numbers}
            | {own.name: f"categorical, {len(own.categories)} values" for own in categories}
            | {name: f"ignored, as {reason}" for name, reason in self.ignored.items()}
        )


def infer_features(
    tickets: Sequence[Ticket], overrules: Sequence[tuple[str, Role]], spell: Spelling
) -> InferredFeatures:
    rows = [named_features(ticket) for ticket in tickets]
    names = dict.fromkeys(name for row in rows for name in row)
    roles: dict[str, Role] = {}
    for given, role in overrules:
        if column_name(given) not in names:
            raise InputError(f"--{role} {given}: the tickets have no such feature")
        if roles.setdefault(column_name(given), role) != role:
            raise InputError(f"{given} is named by two flags: choose one")
    labels = [ticket.label for ticket in tickets]
    # A ticket that was saved three times is still one person's. Rows with no text may be anyone's.
    distinct = {(own.text or at, str(rows[at])): at for at, own in enumerate(tickets)}.values()
    continuous, categorical, ignored = [], [], {}
    for name in names:
        values = [row.get(name) for row in rows]
        categories = list(map(as_category, values))
        counts = Counter(filter(None, categories))
        role = roles.get(name) or _role(name, values)
        if role == "ignore" or not counts:
            ignored[name] = "asked" if counts else "it is empty"
        elif sum(bool(categories[at]) for at in distinct) < FEWEST_RECORDS:
            ignored[name] = f"fewer than {FEWEST_RECORDS} tickets have it"
        elif name not in roles and counts.most_common(1)[0][1] == len(tickets):
            ignored[name] = "it has one value"
        elif name not in roles and looks_personal(name, categories):
            ignored[name] = f"it looks personal (--{role} {name} keeps it)"
        elif name not in roles and gives_label_away(categories, labels):
            ignored[name] = f"it gives the label away (--{role} {name} keeps it)"
        elif role == "continuous":
            continuous.append(_continuous(name, tickets, values))
        elif kept := _categories([categories[at] for at in distinct], asked=name in roles):
            categorical.append(Categorical(name, tuple(sorted(map(spell, kept)))))
        else:
            numbers = 2 * sum(map(has_long_number, counts)) > len(counts)
            ignored[name] = "its values are long numbers" if numbers else "its values seldom repeat"
    return InferredFeatures(FeatureSchema(tuple(continuous), tuple(categorical)), ignored)


def _role(name: str, values: Sequence[FeatureValue]) -> Role:
    known = Counter(str(value) for value in values if not is_missing(value))
    numeric = sum(count for value, count in known.items() if readings(value))
    if name.rpartition("_")[2] in _IDENTIFIERS or numeric < _MOSTLY_NUMBERS * known.total():
        return "categorical"
    return "continuous"


def _continuous(name: str, tickets: Sequence[Ticket], values: Sequence[FeatureValue]) -> Continuous:
    try:
        numbers = numbers_of(name, tickets, values)
    except InputError as error:
        raise InputError(f"{error}; or train with --categorical {name}") from None
    numbers = np.sort(numbers[~np.isnan(numbers)])
    knots = np.unique(np.quantile(numbers, np.linspace(0, 1, _KNOTS), method="nearest"))
    knots = np.unique(_rounded(knots))
    ranks = (numbers.searchsorted(knots) + numbers.searchsorted(knots, "right")) / 2 / len(numbers)
    scaled = (ranks - 0.5) * math.sqrt(12)  # a uniform rank then has variance 1
    return Continuous(name, tuple(knots.tolist()), tuple(scaled.round(4).tolist()))


def _rounded(knots: NDArray[np.float64]) -> list[float]:
    """A knot is someone's own number, so it keeps only the digits that tell it from the next."""
    gaps = np.diff(knots, prepend=-math.inf, append=math.inf)
    room = np.minimum(np.minimum(gaps[:-1], gaps[1:]), abs(knots)) / 4
    steps = np.maximum(room, abs(knots) * _FINEST_KNOT)
    return [
        round(knot, -math.floor(math.log10(step))) if step else knot
        for knot, step in zip(knots.tolist(), steps.tolist(), strict=True)
    ]


def _categories(values: Sequence[str], *, asked: bool) -> list[str]:
    """The commonest values. None if they cover little of the column, as with ids and free text."""
    counts = Counter(filter(None, values))
    kept = [
        value
        for value, count in counts.most_common(MOST_CATEGORIES)
        if count >= FEWEST_RECORDS and not is_private(value)
    ]
    return kept if asked or 2 * sum(counts[value] for value in kept) >= counts.total() else []
