"""A workbook's cells through openpyxl, with each formula's saved value in its place.

python-calamine is faster, but it gives a formula with no value as an empty cell, and holds the
whole rectangle of a sheet in memory.
"""

import warnings
from collections.abc import Iterator, Sequence
from datetime import date, time, timedelta
from functools import cached_property
from itertools import islice
from typing import IO, Any


class Uncomputed:
    """A formula as a script writes it. Only a spreadsheet saves its value with it."""

    def __str__(self) -> str:
        return ""


UNCOMPUTED = Uncomputed()


class Workbook:
    """openpyxl gives either formulas or their values, so a workbook with any is opened twice."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._written = self._load(data_only=False)
        self.sheets = self._written.worksheets

    def rows(self, title: str) -> Iterator[Sequence[object]]:
        computed = self._computed_rows(title)
        reached = 0
        for index, row in enumerate(_whole(self._written[title]).iter_rows(values_only=True)):
            if any(map(_may_be_a_formula, row)):
                cells = next(islice(computed, index - reached, None))
                reached = index + 1
                yield list(map(_value, row, cells))
            else:
                yield row

    def _computed_rows(self, title: str) -> Iterator[Sequence[Any]]:
        yield from _whole(self._computed[title]).iter_rows()

    @cached_property
    def _computed(self) -> Any:
        return self._load(data_only=True)

    def _load(self, *, data_only: bool) -> Any:
        import openpyxl  # it takes 0.2 s

        warnings.filterwarnings("ignore", module="openpyxl")  # of styles and parts that it skips
        return openpyxl.load_workbook(
            self._file, read_only=True, data_only=data_only, keep_links=False
        )


def _whole(sheet: Any) -> Any:
    sheet.reset_dimensions()  # some writers state them wrongly, which would cut rows off
    return sheet


def _may_be_a_formula(value: object) -> bool:
    """Array formulas and data tables come as objects."""
    if isinstance(value, str):
        return value.startswith("=")
    return not isinstance(value, int | float | date | time | timedelta | None)


def _value(written: object, computed: Any) -> object:
    is_missing = computed.value is None and computed.data_type != "str"  # as against a result of ""
    return UNCOMPUTED if is_missing and _may_be_a_formula(written) else computed.value
