"""Results from CSV or a workbook, as written or as a spreadsheet has saved them again."""

import csv
import zipfile
from collections.abc import Collection, Iterable, Iterator
from datetime import date, datetime, time
from functools import partial
from itertools import chain

from utterly.result_files.records import NOT_RESULTS, StoredResult
from utterly.result_files.rows import CellError, Cells, Rows, form_of
from utterly_readers.containers.table import ROWS_BEFORE_HEADER
from utterly_readers.containers.workbook import Workbook
from utterly_readers.files import Source, place
from utterly_readers.limits import EXPANDS_TOO_MUCH, LARGEST_RECORD, expands_too_much
from utterly_runtime.errors import InputError

_DELIMITERS = ",;\t"
_cells = partial(csv.reader, skipinitialspace=True)

_Numbered = Iterable[tuple[int, Cells]]


def csv_results(
    source: Source, labels: Collection[str], *, transcripts: bool
) -> Iterator[StoredResult]:
    csv.field_size_limit(max(csv.field_size_limit(), LARGEST_RECORD))
    head = source.head_text.splitlines()[:ROWS_BEFORE_HEADER]
    fitting = (own for own in _DELIMITERS if any(map(form_of, _cells(head, delimiter=own))))
    if (delimiter := next(fitting, None)) is None:
        source.check_encoding()
        raise source.error(NOT_RESULTS)
    reader = _cells(source.lines(), delimiter=delimiter, strict=True)
    rows = ((reader.line_num, row) for row in reader)
    try:
        yield from _results(rows, f"{place(source.path)}, line", labels, transcripts)
    except csv.Error:
        raise source.error(
            "a quote is not closed: is the file cut short?", reader.line_num
        ) from None


def xlsx_results(
    source: Source, labels: Collection[str], *, transcripts: bool
) -> Iterator[StoredResult]:
    """Results go on in another sheet when one is full. A sheet of anything else is passed over."""
    with source.seekable() as file:
        try:
            parts = zipfile.ZipFile(file).infolist()
            if any(expands_too_much(part.compress_size, part.file_size) for part in parts):
                raise source.error(EXPANDS_TOO_MUCH)
            book = Workbook(file)
            rows = chain.from_iterable(_sheet(book, sheet.title) for sheet in book.sheets)
            if (first := next(rows, None)) is None:
                raise source.error(NOT_RESULTS)
            where = f"{place(source.path)}, row"
            yield from _results(chain([first], rows), where, labels, transcripts)
        except InputError:
            raise
        except Exception:  # openpyxl passes on whatever a damaged part raises
            raise source.error("not an xlsx workbook, or a damaged one") from None


def _sheet(book: Workbook, title: str) -> Iterator[tuple[int, Cells]]:
    width = 0
    for number, values in enumerate(book.rows(title), 1):
        if width := width or (len(values) if form_of(values) else 0):
            yield number, [*map(_cell, values), *[""] * (width - len(values))]
        elif number == ROWS_BEFORE_HEADER:
            return


def _cell(value: object) -> object:
    if isinstance(value, datetime | date | time):
        return value.isoformat().removesuffix("T00:00:00")
    return value if isinstance(value, str | int | float) else str(value or "")


def _results(
    numbered: _Numbered, where: str, labels: Collection[str], transcripts: bool
) -> Iterator[StoredResult]:
    header: Cells = ()
    rows, number = None, 0
    try:
        for number, row in numbered:  # noqa: B007
            if not any(map(str.strip, map(str, row))) or row == header:
                continue
            # Files joined by `cat` keep their headers, which may differ.
            if (rows is None or row[0] in ("id", "call_id")) and form_of(row):
                yield from filter(None, [rows and rows.end()])
                rows, header = Rows(row, labels, transcripts=transcripts), row
            elif rows is None:  # a title
                continue
            elif len(row) < len(header) or any(row[len(header) :]):
                raise CellError(f"{len(row)} cells under a header of {len(header)}")
            elif result := rows.add(row):
                yield result
        yield from filter(None, [rows and rows.end()])
    except CellError as error:
        raise InputError(f"{where} {number}: {error}") from None
