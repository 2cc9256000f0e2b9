"""The objects in a JSON file: one a line, in a list, or one after another."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import msgspec

from utterly_readers.containers.table import Row
from utterly_readers.files import NOT_UTF8, Source, format_suffix, is_utf8, place
from utterly_readers.limits import LARGEST_RECORD
from utterly_runtime.errors import InputError

_SPACE = re.compile(r"\s*")
_TOO_DEEP = "the JSON is nested too deeply"
_LINES_TO_TELL_BY = 3


class _NotJsonError(Exception):
    def __init__(self, cause: str, line: int = 1) -> None:
        super().__init__(cause)
        self.line = line


def json_objects(source: Source, *, one_a_line: bool = False) -> Iterator[Row | InputError]:
    """A bad line of JSON Lines costs only its own record."""
    lines, head, filled, size = source.lines(), list[str](), list[str](), 0
    for line in lines:
        head.append(line)
        filled += [line] if line.strip() else []
        size += len(line)
        if len(filled) == _LINES_TO_TELL_BY or size > LARGEST_RECORD // 64:
            break
    lines = chain(head, lines)
    if one_a_line or len(filled) == 1 or _are_json_lines(filled, format_suffix(source.path)):
        for number, line in enumerate(lines, 1):
            if not line.isspace():
                yield from _objects(line, source, number)
    else:
        yield from _objects(_whole(lines, source), source, 1)


def _are_json_lines(lines: list[str], suffix: str) -> bool:
    """True also where the first of them is damaged."""
    whole = [line.lstrip().startswith("{") and line.rstrip().endswith("}") for line in lines]
    if not lines or whole[0]:
        return True
    return any(whole) if suffix in (".jsonl", ".ndjson") else all(whole[1:])


def _whole(lines: Iterable[str], source: Source) -> str:
    text = io.StringIO(newline="")
    for line in lines:
        if text.write(line) and text.tell() > LARGEST_RECORD:
            raise source.error(
                f"over the limit of {LARGEST_RECORD:,} characters for a JSON document: "
                "write it as JSON Lines, with one record a line"
            )
    return text.getvalue()


def _objects(text: str, source: Source, first_line: int) -> Iterator[Row | InputError]:
    try:
        for line, value in _values(text):
            where = place(source.path, first_line + line - 1)
            # A list of something else altogether gets one message, not one an item.
            listed = isinstance(value, list) and (not value or dict in map(type, value))
            for number, item in enumerate(value if listed else [value], 1):
                own = f"{where}, item {number}" if listed else where
                if isinstance(item, dict):
                    yield Row(own, item)
                else:
                    yield InputError(f"{own}: each record must be a JSON object")
    except _NotJsonError as error:
        yield source.error(str(error), first_line + error.line - 1)


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Each value with its line."""
    try:
        value = msgspec.json.decode(text)
    except RecursionError:
        raise _NotJsonError(_TOO_DEEP) from None
    except (msgspec.DecodeError, UnicodeEncodeError):
        yield from _values_as_python_writes_them(text)
    else:
        yield 1, value


def _values_as_python_writes_them(text: str) -> Iterator[tuple[int, Any]]:
    """Slower, but it takes NaN and several values, and names the line of a fault."""
    if not is_utf8(text):
        lines = enumerate(text.split("\n"), 1)
        raise _NotJsonError(NOT_UTF8, next(number for number, line in lines if not is_utf8(line)))
    decoder, start, end, line = json.JSONDecoder(strict=False), 0, 0, 1
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line += text.count("\n", start, space.end())
        start = space.end()
        try:
            value, end = decoder.raw_decode(text, start)
            value = msgspec.json.decode(msgspec.json.encode(value))  # NaN becomes null
        except json.JSONDecodeError as error:
            if error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated"):
                raise _NotJsonError("the JSON is cut short", line) from None
            cause = f"not valid JSON at column {error.colno} ({error.msg.removesuffix(' at')})"
            raise _NotJsonError(cause, error.lineno) from None
        except RecursionError:
            raise _NotJsonError(_TOO_DEEP, line) from None
        except UnicodeEncodeError:
            raise _NotJsonError("a text has half of a surrogate pair", line) from None
        except (ValueError, OverflowError):
            raise _NotJsonError("a number is too long", line) from None
        yield line, value


def unwrapped(row: Row, keys: Iterable[str]) -> Iterator[Row | InputError]:
    """The records of an API's page, such as {"tickets": [...]}, or else the object itself."""
    key = next((key for key in keys if isinstance(row.cells.get(key), list)), None)
    if key is None:
        yield row
        return
    for number, item in enumerate(row.cells[key], 1):
        where = f"{row.place}, item {number}"
        is_object = isinstance(item, dict)
        yield Row(where, item) if is_object else InputError(f"{where}: not a JSON object")
