"""Where results go, and the form that its suffix asks for."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import RenderableType

from utterly.batch.encodings import Encoding, JsonLines, Shown
from utterly.batch.sheets import SHEET_SUFFIXES
from utterly.batch.table_encodings import Parquet, Sheet
from utterly.options import check_choice, refuse
from utterly.output import REPORT_SUFFIXES, is_a_stream
from utterly_readers.files import format_suffix
from utterly_runtime.bundle import Kind
from utterly_runtime.errors import InputError

_JSON_LINES = (".jsonl", ".json", ".ndjson")
_NOT_WRITTEN = (".xls", ".xlsm", ".ods", ".tsv", ".pdf", ".xml", ".zip")
_NOT_GZIPPED = (".xlsx", ".parquet", *REPORT_SUFFIXES)


@dataclass(frozen=True)
class Output:
    """An output that cannot be written is refused, as is an option with no use."""

    path: Path | None
    json: bool
    rows: str | None
    restart: bool
    evidence: bool

    def __post_init__(self) -> None:
        suffix, gzipped = self._form
        if suffix in _NOT_WRITTEN or (gzipped and suffix in _NOT_GZIPPED):
            raise InputError(
                f"cannot write {self.path}: end it in .jsonl, .csv, .xlsx, .parquet or .html"
            )
        if suffix in (".csv", *_NOT_GZIPPED):
            refuse(f"does not go with {self.path}: leave one out", json=self.json)
        if suffix not in SHEET_SUFFIXES:
            refuse("is for CSV and xlsx: add -o OUT.csv", rows=self.rows)
        check_choice("kind of row", self.rows or "calls", ("calls", "utterances"))
        if suffix in REPORT_SUFFIXES or is_a_stream(self.path):
            refuse("has no use here, as this output is never resumed", restart=self.restart)
        if not (self.json or suffix in (*_JSON_LINES, *REPORT_SUFFIXES)):
            refuse("is for JSON: add --json, or -o OUT.jsonl", evidence=self.evidence)

    @property
    def has_evidence(self) -> bool:
        return self.evidence or self._form[0] in REPORT_SUFFIXES

    def encoding(self, kind: Kind, show: Callable[[Any], RenderableType]) -> Encoding:
        suffix, gzipped = self._form
        if suffix in SHEET_SUFFIXES:
            return Sheet(suffix, self.rows or kind, gzipped=gzipped)
        if suffix == ".parquet":
            return Parquet(kind)
        if self.json or suffix in _JSON_LINES:
            return JsonLines("jsonl", gzipped=gzipped)
        return Shown(show, gzipped=gzipped)

    @property
    def _form(self) -> tuple[str, bool]:
        """Its format's suffix, and whether it is gzipped."""
        if self.path is None:
            return "", False
        return format_suffix(self.path), self.path.suffix.lower() == ".gz"
