"""The records of any file that is made of rows or objects."""

from collections.abc import Collection, Iterator
from pathlib import Path

from utterly_runtime.errors import InputError
from utterly_runtime.readers.delimited import delimited_rows
from utterly_runtime.readers.files import Source, open_source, place
from utterly_runtime.readers.json_objects import json_objects
from utterly_runtime.readers.parquet import parquet_rows
from utterly_runtime.readers.reader import Notes
from utterly_runtime.readers.recognition import layout_of
from utterly_runtime.readers.table import Row
from utterly_runtime.readers.xlsx import xlsx_rows

ROW_FORMATS = ("jsonl", "json", "csv", "tsv", "xlsx", "parquet")


def rows_of(
    source: Source, format: str, known: Collection[str], notes: Notes, sheet: str | None = None
) -> Iterator[Row | InputError]:
    """`known` holds the bare names that a header can be told by."""
    if format == "xlsx":
        return xlsx_rows(source, known, notes, sheet)
    if sheet is not None:
        notes.say("read whole, as --sheet applies only to xlsx workbooks", place(source.path))
    if format == "parquet":
        return parquet_rows(source)
    if format in ("json", "jsonl"):
        return json_objects(source, one_a_line=format == "jsonl")
    return delimited_rows(source, known, notes)


def every_row(path: Path, known: Collection[str], notes: Notes) -> Iterator[Row]:
    """For a table that goes with the input, in which a bad row is an error."""
    with open_source(path) as source:
        for row in rows_of(source, layout_of(source) or "csv", known, notes):
            if isinstance(row, InputError):
                raise row
            yield row
