"""The forms that results are written in. Each turns a chunk of them into bytes to append."""

import gzip
import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from rich.console import RenderableType

from utterly.batch import csv_rows, parquet
from utterly.options import check_choice, refuse
from utterly.output import REPORT_SUFFIXES, is_a_stream
from utterly.terminal import console, json_line
from utterly_readers.containers.parquet import require_parquet
from utterly_readers.files import format_suffix
from utterly_runtime.bundle import Kind
from utterly_runtime.errors import InputError

_JSON_LINES = (".jsonl", ".json", ".ndjson")
_NOT_WRITTEN = (".xlsx", ".xls", ".tsv", ".pdf", ".xml", ".zip")


class Encoding(ABC):
    name: str  # tells a resumed run from another

    @abstractmethod
    def print(self, results: Sequence[Any], output: TextIO) -> None: ...

    @abstractmethod
    def encode(self, results: Sequence[Any], *, first: bool) -> bytes: ...

    def columns(self, result: Any) -> list[str]:
        """Where they follow the model's labels, as they must not change within a file."""
        return []

    def complete(self, rows: Path, spare: Path) -> Path:
        """The finished file, which is `rows` or is written at `spare`."""
        return rows


class _Text(Encoding):
    def __init__(self, name: str, *, gzipped: bool) -> None:
        self.name = name
        self._gzipped = gzipped
        self._has_printed = False

    @abstractmethod
    def text(self, results: Sequence[Any], *, first: bool) -> str: ...

    def print(self, results: Sequence[Any], output: TextIO) -> None:
        if results:
            output.write(self.text(results, first=not self._has_printed))
            self._has_printed = True

    def encode(self, results: Sequence[Any], *, first: bool) -> bytes:
        content = self.text(results, first=first).encode()
        return gzip.compress(content, 4, mtime=0) if self._gzipped else content


class _JsonLines(_Text):
    def text(self, results: Sequence[Any], *, first: bool) -> str:
        return "".join(f"{json_line(result.to_dict())}\n" for result in results)


class _Table(_Text):
    def __init__(self, show: Callable[[Any], RenderableType], *, gzipped: bool) -> None:
        super().__init__("table", gzipped=gzipped)
        self._show = show

    def text(self, results: Sequence[Any], *, first: bool) -> str:
        self.print(results, output := io.StringIO())
        return output.getvalue()

    def print(self, results: Sequence[Any], output: TextIO) -> None:
        screen = console(output)
        for result in results:
            screen.print(self._show(result))


class _Csv(_Text):
    def __init__(self, rows: str, *, gzipped: bool) -> None:
        super().__init__(f"csv of {rows}", gzipped=gzipped)
        self._rows = csv_rows.ROWS[rows]

    def text(self, results: Sequence[Any], *, first: bool) -> str:
        return csv_rows.as_csv([row for own in results for row in self._rows(own)], header=first)

    def columns(self, result: Any) -> list[str]:
        return list(next(self._rows(result)))


class _Parquet(Encoding):
    name = "parquet"

    def __init__(self, kind: Kind) -> None:
        require_parquet()
        self._kind = kind

    def print(self, results: Sequence[Any], output: TextIO) -> None:
        raise InputError("Parquet cannot be written to a pipe: name a file")

    def encode(self, results: Sequence[Any], *, first: bool) -> bytes:
        return parquet.encode(results, self._kind)

    def complete(self, rows: Path, spare: Path) -> Path:
        parquet.convert(rows, spare, self._kind)
        return spare


@dataclass(frozen=True)
class Output:
    """Where results go. One that cannot be written is refused, as is an option with no use."""

    path: Path | None
    json: bool
    rows: str | None
    restart: bool

    def __post_init__(self) -> None:
        suffix, gzipped = self._form
        if suffix in _NOT_WRITTEN or (gzipped and suffix in (".parquet", *REPORT_SUFFIXES)):
            raise InputError(f"cannot write {self.path}: end it in .jsonl, .csv, .parquet or .html")
        if suffix in (".csv", ".parquet", *REPORT_SUFFIXES):
            refuse(f"does not go with {self.path}: leave one out", json=self.json)
        if suffix != ".csv":
            refuse("is for CSV: add -o OUT.csv", rows=self.rows)
        check_choice("kind of row", self.rows or "calls", ("calls", "utterances"))
        if suffix in REPORT_SUFFIXES or is_a_stream(self.path):
            refuse("has no use here, as this output is never resumed", restart=self.restart)

    def encoding(self, kind: Kind, show: Callable[[Any], RenderableType]) -> Encoding:
        suffix, gzipped = self._form
        if suffix == ".csv":
            return _Csv(self.rows or kind, gzipped=gzipped)
        if suffix == ".parquet":
            return _Parquet(kind)
        if self.json or suffix in _JSON_LINES:
            return _JsonLines("jsonl", gzipped=gzipped)
        return _Table(show, gzipped=gzipped)

    @property
    def _form(self) -> tuple[str, bool]:
        """Its format's suffix, and whether it is gzipped."""
        if self.path is None:
            return "", False
        return format_suffix(self.path), self.path.suffix.lower() == ".gz"
