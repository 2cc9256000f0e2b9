"""The columns of a table whose rows may differ, and the one type that each can be written in."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any, Literal

from utterly.terminal import note
from utterly_runtime.text.fields import Fields, FieldValue

Row = Mapping[str, Any]
# A numeral is text that a number would be written as again, such as 312 but not 007.
Type = Literal["empty", "bool", "int", "float", "numeral", "date", "time", "utc", "text"]

_MOST_FIELDS = 1_000
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.+Z -]{0,22}(?:UTC)?)?")
_NUMERAL = re.compile(r"(?!-0$)-?(?:0|[1-9]\d{0,8})(?:\.\d{0,3}[1-9])?")
_WIDER: dict[frozenset[Type], Type] = {
    frozenset(("int", "float")): "float",
    frozenset(("date", "time")): "time",
    frozenset(("int", "numeral")): "numeral",
    frozenset(("float", "numeral")): "numeral",
}


def types_of(rows: Iterable[Fields]) -> dict[str, Type]:
    """Of every column that any row has, in the order in which they first appear."""
    types: dict[str, Type] = {}
    has_more = False
    for row in rows:
        for name, value in row.items():
            if name not in types and len(types) == _MOST_FIELDS:
                has_more = True
            elif (known := types.setdefault(name, "empty")) != "text" and value is not None:
                own = _type_of(value)
                is_same = known in (own, "empty")
                types[name] = own if is_same else _WIDER.get(frozenset((known, own)), "text")
    if has_more:
        note(f"Only the first {_MOST_FIELDS:,} of the input's columns are kept: .jsonl keeps all.")
    return types


def typed(value: FieldValue, type: Type) -> FieldValue | date:
    """`value` as its column holds it. A time with an offset is given in UTC, without one."""
    if value is None:
        return None
    if type in ("date", "time", "utc"):
        moment = _moment(str(value))
        return moment.date() if type == "date" else moment.replace(tzinfo=None)
    return str(value) if type in ("text", "numeral") else value


def _type_of(value: FieldValue) -> Type:
    if isinstance(value, bool):
        return "bool"
    if isinstance(value, int):
        return "int" if abs(value) < 2**53 else "text"
    if not isinstance(value, str):
        return "float"
    if _DATE.fullmatch(value):
        with suppress(ValueError, OverflowError):
            return "utc" if _moment(value).tzinfo else "time" if value[10:] else "date"
    return "numeral" if _NUMERAL.fullmatch(value) else "text"


def _moment(text: str) -> datetime:
    moment = datetime.fromisoformat(text.replace(" UTC", "Z"))
    return moment.astimezone(UTC) if moment.tzinfo else moment
