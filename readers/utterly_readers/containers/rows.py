"""The records of any file that is made of rows or objects."""

from collections.abc import Collection, Iterator
from pathlib import Path

from utterly_readers.containers.answers import answered
from utterly_readers.containers.delimited import delimited_rows
from utterly_readers.containers.json_objects import json_objects
from utterly_readers.containers.parquet import parquet_rows
from utterly_readers.containers.recognition import layout_of
from utterly_readers.containers.table import Row
from utterly_readers.containers.xlsx import xlsx_rows
from utterly_readers.files import Source, open_source, place
from utterly_readers.reader import Notes
from utterly_runtime.errors import InputError

JSON_FORMATS = ("jsonl", "json")
BINARY_FORMATS = ("xlsx", "parquet")
ROW_FORMATS = (*JSON_FORMATS, "csv", "tsv", *BINARY_FORMATS)


def rows_of(
    source: Source, format: str, known: Collection[str], notes: Notes, sheet: str | None = None
) -> Iterator[Row | InputError]:
    """`known` holds the bare names that a header can be told by."""
    return answered(_rows_of(source, format, known, notes, sheet), notes, place(source.path))


def _rows_of(
    source: Source, format: str, known: Collection[str], notes: Notes, sheet: str | None
) -> Iterator[Row | InputError]:
    if format == "xlsx":
        return xlsx_rows(source, known, notes, sheet)
    if sheet is not None:
        notes.say("read whole, as --sheet applies only to xlsx workbooks", place(source.path))
    if format == "parquet":
        return parquet_rows(source)
    source.check_encoding()
    if format in JSON_FORMATS:
        return json_objects(source, one_a_line=format == "jsonl")
    return delimited_rows(source, known, notes)


def every_row(
    path: Path, known: Collection[str], notes: Notes, encoding: str | None = None
) -> Iterator[Row]:
    """For a table that goes with the input, in which a bad row is an error."""
    with open_source(path, encoding) as source:
        for row in rows_of(source, layout_of(source) or "csv", known, notes):
            if isinstance(row, InputError):
                raise row
            yield row
