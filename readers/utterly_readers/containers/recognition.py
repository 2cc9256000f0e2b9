"""Tells how a file is laid out from its first bytes, as standard input has no name."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from utterly_readers.containers.mail.mbox import HEADER_NAME, is_mbox
from utterly_readers.files import STDIN, Source, format_suffix, open_source
from utterly_readers.folders import walk
from utterly_runtime.errors import InputError

Layout = Literal["json", "csv", "xlsx", "parquet", "webvtt", "srt", "eml", "mbox", "text"]

_BY_SUFFIX: dict[str, Layout] = {
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".csv": "csv",
    ".tsv": "csv",
    ".vtt": "webvtt",
    ".srt": "srt",
    ".eml": "eml",
    ".mbox": "mbox",
    ".mbx": "mbox",
}
_BY_START: dict[Layout, re.Pattern[str]] = {
    "json": re.compile(r'\{\s*(?:["}]|$)|\[\s*(?:[{\[\]]|$)'),
    "webvtt": re.compile("WEBVTT"),
    "srt": re.compile(r"(?:\d+\s+)?[\d:]+[.,]\d+ *-->"),
}
_MAIL_HEADER = re.compile(f"^{HEADER_NAME}", re.MULTILINE)
_ONLY_IN_MAIL = {"message-id", "mime-version", "received", "content-type"}


def layout_of(source: Source) -> Layout | None:
    """None for text that could be a table or a typed transcript."""
    if source.head.startswith(b"PAR1"):
        return "parquet"
    if source.head.startswith(b"PK\x03\x04"):
        return "xlsx"
    if source.head.startswith(b"\xd0\xcf\x11\xe0"):
        raise source.error("an old or locked Office file: save it as .xlsx, .csv or .eml")
    if is_mbox(source.head):
        return "mbox"
    start = source.head_text.lstrip()
    for layout, pattern in _BY_START.items():
        if pattern.match(start):
            return layout
    return _BY_SUFFIX.get(format_suffix(source.path)) or ("eml" if _is_mail(start) else None)


def may_have_sheets(paths: Sequence[Path]) -> bool:
    """False only where that is certain. What cannot be read is left to its reader to report."""
    for file in walk(paths):
        if isinstance(file, InputError) or file.path == STDIN or not file.path.is_file():
            return True  # a pipe can be read only once
        try:
            with open_source(file.path) as source:
                if layout_of(source) == "xlsx":
                    return True
        except InputError:
            return True
    return False


def _is_mail(start: str) -> bool:
    if not _MAIL_HEADER.match(start):
        return False
    block = start.replace("\r\n", "\n").partition("\n\n")[0]
    headers = {name.lower() for name in _MAIL_HEADER.findall(block)}
    return {"from", "subject"} <= headers or bool(headers & _ONLY_IN_MAIL)
