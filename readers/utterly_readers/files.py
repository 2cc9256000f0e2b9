"""Opens a user's file: plain or gzipped, or standard input for `-`."""

import gzip
import io
import os
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import IO, Any

from utterly_readers.limits import (
    EXPANDS_TOO_MUCH,
    LARGEST_RECORD,
    LARGEST_ROW_GROUP,
    MOST_EMPTY_LINES,
    MOST_LINES,
    expands_too_much,
)
from utterly_runtime.errors import InputError

STDIN = Path("-")
NOT_UTF8 = "not UTF-8: save the file as UTF-8"

_GZIP_MAGIC = b"\x1f\x8b"
_HEAD = 2**16  # bytes


def place(path: Path, line: int | None = None) -> str:
    """How a message names a file, or a line of it."""
    name = "standard input" if path == STDIN else str(path)
    return name if line is None else f"{name}, line {line}"


def format_suffix(path: Path) -> str:
    """'.csv' for calls.csv and for calls.CSV.gz."""
    return os.path.splitext(path.name.lower().removesuffix(".gz"))[1]  # noqa: PTH122


def is_utf8(text: str) -> bool:
    """`Source.lines` gives a surrogate for each byte that is not."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


class Source:
    """An open file's content, to be read once. Its `head` tells its format, even in a pipe."""

    def __init__(self, path: Path, file: io.BufferedReader) -> None:
        self.path = path
        self.share_done: float | None = None  # set by a reader that takes in all before it yields
        self._file = file
        self._stored = _Counted(b"", file.read)
        self._compressed = file.peek(2).startswith(_GZIP_MAGIC)
        self._content = gzip.GzipFile(fileobj=self._stored) if self._compressed else self._stored
        self._size = 0
        self.head = self._read(_HEAD)
        self.stream = io.BufferedReader(_Counted(self.head, self._read), _HEAD)

    @property
    def bytes_read(self) -> int:
        """Of the file as stored."""
        return round(self._stored.count * (1 if self.share_done is None else self.share_done))

    @cached_property
    def head_text(self) -> str:
        return self.head.decode("utf-8-sig", "replace")

    def error(self, cause: str, line: int | None = None) -> InputError:
        return InputError(f"{place(self.path, line)}: {cause}")

    def lines(self) -> Iterator[str]:
        """Each line with its ending, so that `csv.reader` can take them too. See `is_utf8`."""
        if self.head.count(0) * 4 > len(self.head):
            raise self.error(NOT_UTF8, 1)
        text = io.TextIOWrapper(self.stream, "utf-8", "surrogateescape", newline="")
        last_filled = 0
        for number in count(1):
            if not (line := text.readline(LARGEST_RECORD + 1)):
                return
            if len(line) > LARGEST_RECORD:
                raise self.error(f"over the limit of {LARGEST_RECORD:,} characters", number)
            if line.lstrip(" \t\r\n,;"):
                last_filled = number
            elif number - last_filled > MOST_EMPTY_LINES:
                raise self.error(f"over the limit of {MOST_EMPTY_LINES:,} empty lines", number)
            yield line.removeprefix("\ufeff")  # files joined by `cat` keep theirs

    def valid_lines(self) -> Iterator[str]:
        for number, line in enumerate(self.lines(), 1):
            if not is_utf8(line):
                raise self.error(NOT_UTF8, number)
            yield line

    def lines_of_one_record(self) -> Iterator[str]:
        size = 0
        for number, line in enumerate(self.valid_lines(), 1):
            if number > MOST_LINES:
                raise self.error(f"over the limit of {MOST_LINES:,} lines for one call")
            if (size := size + len(line)) > LARGEST_RECORD:
                raise self.error(f"over the limit of {LARGEST_RECORD:,} characters for one call")
            yield line

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """For the formats whose index comes last."""
        if self._file.seekable() and not self._compressed:
            self._file.seek(0)
            yield self._file
            return
        with tempfile.TemporaryFile() as copy:
            while block := self.stream.read(_HEAD):
                if copy.tell() + copy.write(block) > LARGEST_ROW_GROUP:
                    raise self.error(
                        f"over the limit of {LARGEST_ROW_GROUP:,} bytes for this format "
                        "in a pipe or in gzip: give it as a plain file"
                    )
            yield copy

    def _read(self, size: int) -> bytes:
        block = self._content.read(min(size, _HEAD)) or b""
        self._size += len(block)
        if expands_too_much(self._stored.count, self._size):
            raise self.error(f"{EXPANDS_TOO_MUCH}: unpack it first")
        return block


class _Counted(io.RawIOBase):
    """The bytes of `first`, then those that `read` gives."""

    def __init__(self, first: bytes, read: Callable[[int], bytes]) -> None:
        self.count = 0
        self._first = io.BytesIO(first)
        self._next = read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._first.read(len(buffer)) or self._next(len(buffer))
        buffer[: len(block)] = block
        self.count += len(block)
        return len(block)


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    try:
        name = sys.stdin.fileno() if path == STDIN else path
        with open(name, "rb", closefd=path != STDIN) as file:
            yield Source(path, file)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{place(path)}: the gzip data is damaged or cut short") from None
    except OSError as error:
        raise InputError(f"{place(path)}: {error.strerror or 'it cannot be read'}") from None


def text_lines(path: Path) -> Iterator[str]:
    with open_source(path) as source:
        yield from source.valid_lines()
