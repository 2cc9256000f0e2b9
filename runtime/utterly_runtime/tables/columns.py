"""Arrow columns: finding one, reading it as text, and taking its rows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from utterly_runtime.arrays import Bool
from utterly_runtime.errors import InputError

Rows = NDArray[np.intp]  # -1 stands for none


def names_in(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def column_of(table: pa.Table, name: str, keyword: str) -> pa.ChunkedArray:
    if name not in table.column_names:
        raise InputError(f"there is no column {name!r}: give {keyword}= the name of one")
    return table[name]


def is_text(type: pa.DataType) -> bool:
    return type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def is_null(column: pa.ChunkedArray) -> Bool:
    return np.asarray(column.is_null(nan_is_null=True), bool)


def decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column of categories, as their values."""
    if not pa.types.is_dictionary(column.type):
        return column
    values = [chunk.dictionary.take(chunk.indices) for chunk in column.chunks]
    return pa.chunked_array(values, column.type.value_type)  # a cast fails on those of `pd.cut`


def as_text(column: pa.ChunkedArray, name: str) -> tuple[pa.Array, Bool]:
    """One array of valid strings, and which of its nulls stand for what was not UTF-8."""
    column, invalid = decoded(column), np.zeros(len(column), bool)
    if column.null_count == len(column):  # such a column may have any type
        return pa.nulls(len(column), pa.large_string()), invalid
    if not is_text(column.type):
        raise InputError(f"the column {name!r} must hold text, not {column.type}")
    content = column.cast(pa.large_binary()).combine_chunks()
    try:
        return content.cast(pa.large_string()), invalid
    except pa.ArrowInvalid:
        cells = content.fill_null(b"").to_pylist()
        invalid = np.array([cell.decode(errors="ignore").encode() != cell for cell in cells])
    valid = take(content, np.where(invalid, -1, np.arange(len(content))))
    return valid.cast(pa.large_string()), invalid


def take(column: pa.ChunkedArray | pa.Array, rows: Rows) -> pa.ChunkedArray | pa.Array:
    indices = pa.array(rows, mask=rows < 0)
    if column.type == pa.string():  # Arrow first joins the chunks, and this type holds 2 GB
        pieces = column.cast(pa.large_string()).take(indices)
        return pieces.cast(pa.string()) if pieces.nbytes < 2**31 else pieces
    return column.take(indices)


def take_rows(table: pa.Table, rows: Rows) -> pa.Table:
    columns = [take(column, rows) for column in table.columns]
    pairs = zip(table.schema, columns, strict=True)
    return pa.table(columns, schema=pa.schema(field.with_type(own.type) for field, own in pairs))


def places_of(rows: Rows, count: int) -> Rows:
    """Where each of `count` rows stands in `rows`."""
    places = np.full(count, -1, np.intp)
    places[rows] = np.arange(len(rows))
    return places
