"""CSV and its kin as people save them: any usual delimiter, titles above, empty rows between."""

import csv
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from utterly_readers.containers.table import (
    ROWS_BEFORE_HEADER,
    TITLES_PASSED_OVER,
    Row,
    header_rank,
    rows_under_header,
)
from utterly_readers.files import NOT_UTF8, Source, is_utf8, place
from utterly_readers.limits import LONGEST_CELL, MOST_COLUMNS
from utterly_readers.reader import Notes
from utterly_runtime.errors import InputError

_DELIMITERS = ",;\t|"
_LONGEST_ROW = 4 * LONGEST_CELL


class _Header(NamedTuple):
    known_names: int  # up to 2
    lines_above: int
    delimiter: str


def delimited_rows(
    source: Source, known: Collection[str], notes: Notes
) -> Iterator[Row | InputError]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    lines, head, size = source.lines(), list[str](), 0
    for line in lines:
        head.append(line)
        if len(head) == ROWS_BEFORE_HEADER or (size := size + len(line)) > LONGEST_CELL:
            break
    _, above, delimiter = _find_header(head, known)
    if any(line.strip(f"{delimiter}\r\n ") for line in head[:above]):
        notes.say(TITLES_PASSED_OVER, place(source.path, above + 1))
    records = _records(_Lines(chain(head[above:], lines), above, source), delimiter, source)
    yield from rows_under_header(records, delimiter)


def is_a_table(source: Source, known: Collection[str]) -> bool:
    """As against a typed transcript, in which a known name may stand between commas by chance."""
    lines = source.head_text.splitlines()
    header = _find_header(lines, known)
    return header.known_names > (1 if header.lines_above or ":" in "".join(lines[:1]) else 0)


def _find_header(lines: Sequence[str], known: Collection[str]) -> _Header:
    candidates = []
    for index, line in enumerate(lines[:ROWS_BEFORE_HEADER]):
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):
                start = [line[: 8 * MOST_COLUMNS]]
                cells = next(csv.reader(start, delimiter=delimiter, skipinitialspace=True), [])
                rank = header_rank(cells, known)
                # The delimiter that parts the most names, on the first of the best lines.
                order = (*rank, -index, sum(map(bool, cells)), len(cells))
                candidates.append((order, _Header(rank[0], index, delimiter)))
    return max(candidates, key=lambda found: found[0], default=((), _Header(0, 0, ",")))[1]


class _Lines(Iterator[str]):
    """Keeps the lines of the current row, so that an open quote need not cost the rows after it."""

    def __init__(self, lines: Iterator[str], above: int, source: Source) -> None:
        self.first = above + 1  # the row's line
        self.row: list[str] = []
        self._size = 0
        self._lines = lines
        self._source = source
        self._again: deque[str] = deque()
        self._seen_twice = 0  # up to this line

    def __next__(self) -> str:
        line = self._again.popleft() if self._again else next(self._lines)
        self.row.append(line)
        self._size += len(line)
        if self._size > _LONGEST_ROW:
            limit = f"a row is over the limit of {_LONGEST_ROW:,} characters"
            raise self._source.error(limit, self.first)
        return line

    def end_row(self) -> None:
        self.first += len(self.row)
        self.row, self._size = [], 0

    def keep_one_line(self) -> None:
        """No line is read a third time, which keeps the work linear."""
        if self.first > self._seen_twice:
            self._seen_twice = self.first + len(self.row) - 2
            self._again.extendleft(reversed(self.row[1:]))
            del self.row[1:]


def _records(
    lines: _Lines, delimiter: str, source: Source
) -> Iterator[tuple[str, list[str]] | InputError]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        lines.end_row()
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            lines.keep_one_line()
            yield source.error(_quote_fault(error, lines), lines.first)
            continue
        if not all(map(is_utf8, lines.row)):
            yield source.error(NOT_UTF8, lines.first)
        elif any(cells):
            yield place(source.path, lines.first), cells


def _quote_fault(error: csv.Error, lines: _Lines) -> str:
    long = f"a cell is over the limit of {LONGEST_CELL:,} characters, or "
    last = lines.first + len(lines.row) - 1
    return (
        f"{long if 'limit' in str(error) else ''}a quote is not closed at its cell's end"
        f"{f', and takes in the lines up to {last}' if last > lines.first else ''}: "
        "write a quote inside a cell twice"
    )
