"""Parquet, a few rows at a time."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import msgspec

from utterly_readers.containers.table import Row
from utterly_readers.files import Source, place
from utterly_readers.limits import EXPANDS_TOO_MUCH, LARGEST_ROW_GROUP, expands_too_much
from utterly_runtime.errors import InputError
from utterly_runtime.extras import require

_MOST_ROWS_AT_ONCE = 256
_MOST_BYTES_AT_ONCE = 2**28
_MOST_VALUES_A_ROW = 10_000_000


def require_parquet() -> None:
    require("pyarrow", extra="parquet", purpose="Parquet")


def parquet_rows(source: Source) -> Iterator[Row]:
    require_parquet()
    import pyarrow
    import pyarrow.parquet

    with source.seekable() as file:
        try:
            table = pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
            total, number = table.metadata.num_rows, 0
            for group in range(table.num_row_groups):
                size = _rows_at_once(table.metadata.row_group(group), source)
                for batch in table.iter_batches(size, [group], use_threads=False):
                    for cells in batch.to_pylist(maps_as_pydicts="strict"):
                        number += 1
                        source.share_done = number / total
                        where = f"{place(source.path)}, row {number}"
                        yield Row(where, _plain(cells), under_header=True)
        except InputError:
            raise
        except (pyarrow.ArrowException, OSError, ValueError, KeyError, OverflowError):
            raise source.error("the Parquet file is damaged or cut short") from None


def _rows_at_once(group: Any, source: Source) -> int:
    columns = [group.column(index) for index in range(group.num_columns)]
    size = sum(column.total_uncompressed_size for column in columns)
    values = max((column.num_values for column in columns), default=0)
    if size > LARGEST_ROW_GROUP or values > _MOST_VALUES_A_ROW * group.num_rows:
        raise source.error(
            f"a row group is over the limit of {LARGEST_ROW_GROUP:,} bytes: write smaller ones"
        )
    if expands_too_much(sum(column.total_compressed_size for column in columns), size):
        raise source.error(EXPANDS_TOO_MUCH)
    # Through a dictionary, every row can be as large as the whole group.
    return max(1, min(_MOST_ROWS_AT_ONCE, _MOST_BYTES_AT_ONCE // max(size, 1)))


def _plain(cells: dict[str, Any]) -> dict[str, Any]:
    """As JSON would hold them. pandas' own index is no column."""
    own = {
        name: value.total_seconds() if isinstance(value, timedelta) else value
        for name, value in cells.items()
        if not name.startswith("__index_level_")
    }
    for name, value in own.items():
        if isinstance(value, bytes):  # older writers leave text unmarked
            own[name] = value.decode(errors="replace")
    plain: dict[str, Any] = msgspec.json.decode(_ENCODER.encode(own))
    return plain


_ENCODER = msgspec.json.Encoder(enc_hook=str, decimal_format="number")
