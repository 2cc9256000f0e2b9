"""Rows as CSV or xlsx, which a spreadsheet opens as they are, taking no text for a formula."""

import csv
import gzip
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from io import TextIOWrapper
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from utterly.batch.columns import Row
from utterly.output import staged_output
from utterly.terminal import note, visible
from utterly_readers.files import format_suffix
from utterly_runtime.errors import InputError

SHEET_SUFFIXES = (".csv", ".xlsx")

Cells = Sequence[Any]

_STARTS_A_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_ROWS_OF_A_SHEET, _COLUMNS, _LONGEST_CELL = 2**20, 2**14, 2**15 - 1  # Excel's limits
_MOST_DIGITS = 15  # that Excel keeps
_FIRST_YEAR = 1901


def write_sheet(path: Path, rows: Sequence[Row], inputs: Iterable[Path]) -> None:
    """A .csv, .csv.gz or .xlsx file, with a column for each key that any row has."""
    header = list(dict.fromkeys(chain.from_iterable(rows)))
    cells = ([row.get(name) for name in header] for row in rows)
    with staged_output(path, inputs) as staged:
        if format_suffix(path) == ".xlsx":
            write_xlsx(staged, header, cells)
        else:
            write_csv(staged, header, cells, gzipped=path.suffix.lower() == ".gz")


def write_csv(path: Path, header: Cells, rows: Iterable[Cells], *, gzipped: bool) -> None:
    with path.open("wb") as file:
        stored = gzip.GzipFile("", "wb", 4, file, mtime=0) if gzipped else file
        with TextIOWrapper(stored, "utf-8", newline="") as text:
            print_csv(text, header, rows)


def print_csv(output: TextIO, header: Cells | None, rows: Iterable[Cells]) -> None:
    """Every text is quoted, for a spreadsheet that would also part cells at a semicolon."""
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC)
    if header:
        output.write("\ufeff")  # without it, Excel misreads all but ASCII
        writer.writerow(map(_csv_cell, header))
    writer.writerows(map(_csv_cell, row) for row in rows)


def write_xlsx(
    path: Path, header: Cells, rows: Iterable[Cells], finish: Callable[[Any], None] | None = None
) -> None:
    """Rows wait in files beside `path`, and go on in another sheet when one is full.

    `finish` is given XlsxWriter's workbook, to set such things as the widths of columns.
    """
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    if len(header) > _COLUMNS:
        raise InputError(f"a workbook holds up to {_COLUMNS:,} columns: write .csv instead")
    book = Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True})
    book.set_properties({"created": datetime(2000, 1, 1)})  # the same rows give the same bytes
    cells = _Cells(book)
    sheet, number = cells.new_sheet(header), 1
    for row in rows:
        if number == _ROWS_OF_A_SHEET:
            sheet, number = cells.new_sheet(header), 1
        for column, value in enumerate(row):
            cells.write(sheet, number, column, value)
        number += 1
    if finish:
        finish(book)
    try:
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None
    if cells.cut:
        note(f"Cells cut to Excel's limit of {_LONGEST_CELL:,} characters: {cells.cut:,}")


class _Cells:
    def __init__(self, book: Any) -> None:
        self.cut = 0
        self._book = book
        # With this format, text is still text once someone has edited its cell.
        self._text = book.add_format({"quote_prefix": True})
        self._date = book.add_format({"num_format": "yyyy-mm-dd"})
        self._time = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})

    def new_sheet(self, header: Cells) -> Any:
        sheet = self._book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(header) - 1, 19)  # a narrower one shows a time as ####
        for column, name in enumerate(header):
            self.write(sheet, 0, column, name)
        return sheet

    def write(self, sheet: Any, row: int, column: int, value: object) -> None:
        if isinstance(value, bool):
            sheet.write_boolean(row, column, value)
        elif isinstance(value, int | float) and abs(value) < 10**_MOST_DIGITS:
            sheet.write_number(row, column, value)
        elif isinstance(value, date) and value.year >= _FIRST_YEAR:
            style = self._time if isinstance(value, datetime) else self._date
            sheet.write_datetime(row, column, value, style)
        elif value not in (None, ""):
            if len(text := _printable(str(value))) > _LONGEST_CELL:
                text, self.cut = f"{text[: _LONGEST_CELL - 1]}\u2026", self.cut + 1
            if text.startswith("<r>"):  # XlsxWriter would take it for markup of its own
                sheet.write_rich_string(row, column, "<", "r", text[2:], self._text)
            else:
                sheet.write_string(row, column, text, self._text)


def _csv_cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = _printable(value)
    return f"'{text}" if text.lstrip().startswith(_STARTS_A_FORMULA) else text


def _printable(text: str) -> str:
    if text.isprintable():
        return text
    return "\n".join(map(visible, text.replace("\t", " ").splitlines()))
