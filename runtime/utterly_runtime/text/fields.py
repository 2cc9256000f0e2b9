"""A record's other columns, such as its date, queue and agent, which come out beside its labels."""

import math
from collections.abc import Collection, Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any

import numpy as np

FieldValue = str | int | float | bool | None  # a date is ISO 8601 text; None is an empty cell
Fields = Mapping[str, FieldValue]

MISSING_IN_PANDAS = ("NAType", "NaTType")


def fields_in(cells: Mapping[Any, Any], used: Collection[str] = ()) -> dict[str, FieldValue]:
    """An object's values are named as in `metadata.queue`, but for those of our own `fields`.

    A list of plain values is joined, and what is nested deeper is no column.
    """
    found: dict[str, FieldValue] = {}
    for name, value in cells.items():
        if name in used:
            continue
        if type(value) is str:  # as nearly all are
            found[str(name)] = value or None
        elif isinstance(value, Mapping):
            prefix = "" if name == "fields" else f"{name}."
            own = ((f"{prefix}{key}", inner) for key, inner in value.items())
            found |= {key: field_value(v) for key, v in own if key not in used and _is_flat(v)}
        elif _is_flat(value):
            found[str(name)] = field_value(value)
    return found


def builtin(value: Any) -> Any:
    """A row of a data frame holds numpy's scalars and arrays."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def is_a_table(records: object) -> bool:
    """A data frame, but not one of its columns, which may well hold records."""
    return hasattr(records, "columns")


def _is_flat(value: object) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return not any(isinstance(item, dict | list | tuple) for item in items)


def field_value(value: Any) -> FieldValue:
    if type(value) is str:
        return value or None
    value = builtin(value.astype("M8[us]") if isinstance(value, np.datetime64) else value)
    if value is None or type(value).__name__ in MISSING_IN_PANDAS:
        return None
    if isinstance(value, int):
        return value
    if isinstance(value, Decimal) and value.as_tuple().exponent == 0:  # a warehouse's integer
        return int(value)
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return "; ".join(str(item) for item in value if item is not None) or None
    return value.isoformat() if isinstance(value, date | time) else str(value)
