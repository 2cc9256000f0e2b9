"""Results as CSV, as a workbook or as Parquet, with the records' own fields as more columns.

A field may first appear in the last record, so chunks are kept in a form that can be appended to,
and the file is written from them at the end.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

import msgspec

from utterly.batch import flat_rows, parquet, sheets
from utterly.batch.columns import Type, typed, types_of
from utterly.batch.encodings import Encoding
from utterly.terminal import note
from utterly_readers.containers.parquet import require_parquet
from utterly_runtime.bundle import Kind
from utterly_runtime.errors import InputError
from utterly_runtime.text.columns import headers_for
from utterly_runtime.text.fields import FieldValue


class _Rows(msgspec.Struct, array_like=True):
    """Those of one result."""

    fields: dict[str, FieldValue]
    cells: msgspec.Raw  # left unparsed while the columns are sought


class Sheet(Encoding):
    def __init__(self, suffix: str, rows: str, *, gzipped: bool) -> None:
        self.name = f"rows of {rows}"
        self._is_csv = suffix == ".csv"
        self._rows = flat_rows.ROWS[rows]
        self._gzipped = gzipped
        self._printed: list[str] | None = None
        self._left_out: set[str] = set()

    def print(self, results: Sequence[Any], output: TextIO) -> None:
        """A pipe's header is written first, so it has the fields of the first chunk."""
        if not self._is_csv:
            raise InputError("a workbook cannot be written to a pipe: name a file")
        if not results:
            return
        types, header = types_of(result.fields for result in results), None
        if self._printed is None:
            self._printed, header = list(types), _header(self._own_columns(results[0]), types)
        for name in sorted(types.keys() - set(self._printed) - self._left_out):
            note(f"The column {name!r} comes after the header, so is left out: write to a file.")
            self._left_out.add(name)
        types = {name: types.get(name, "empty") for name in self._printed}  # as this chunk has them
        sheets.print_csv(output, header, self._cells(map(self._stored, results), types))

    def encode(self, results: Sequence[Any], *, first: bool) -> bytes:
        header = [self._own_columns(results[0])] if first else []
        return msgspec.json.Encoder().encode_lines([*header, *map(self._stored, results)])

    def complete(self, rows: Path, spare: Path) -> Path:
        with rows.open("rb") as lines:
            own = msgspec.json.decode(lines.readline(), type=list[str])
            start, decode = lines.tell(), msgspec.json.Decoder(_Rows).decode
            types = types_of(decode(line).fields for line in lines)
            lines.seek(start)
            header, cells = _header(own, types), self._cells(map(decode, lines), types)
            if self._is_csv:
                sheets.write_csv(spare, header, cells, gzipped=self._gzipped)
            else:
                sheets.write_xlsx(spare, header, cells)
        return spare

    def _own_columns(self, result: Any) -> list[str]:
        return list(next(self._rows(result)))

    def _stored(self, result: Any) -> _Rows:
        cells = msgspec.json.encode([list(row.values()) for row in self._rows(result)])
        return _Rows(dict(result.fields), msgspec.Raw(cells))

    def _cells(self, results: Iterable[_Rows], types: dict[str, Type]) -> Iterator[list[Any]]:
        for result in results:
            fields = [self._cell(result.fields.get(name), type) for name, type in types.items()]
            yield from (row + fields for row in msgspec.json.decode(result.cells))

    def _cell(self, value: FieldValue, type: Type) -> object:
        """CSV has no types, so its dates stay as they were written."""
        if type == "numeral" and isinstance(value, str):
            return float(value) if "." in value else int(value)
        return value if self._is_csv else typed(value, type)


class Parquet(Encoding):
    name = "parquet"

    def __init__(self, kind: Kind) -> None:
        require_parquet()
        self._kind = kind

    def print(self, results: Sequence[Any], output: TextIO) -> None:
        raise InputError("Parquet cannot be written to a pipe: name a file")

    def encode(self, results: Sequence[Any], *, first: bool) -> bytes:
        return parquet.encode(results, self._kind)

    def complete(self, rows: Path, spare: Path) -> Path:
        parquet.convert(rows, spare)
        return spare


def _header(own: list[str], fields: Iterable[str]) -> list[str]:
    return [*own, *headers_for(fields, own).values()]
