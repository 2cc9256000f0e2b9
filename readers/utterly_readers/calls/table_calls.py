"""Calls from a table with a row for each utterance, whose calls' rows may come in any order."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, replace
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

from utterly_readers.accounting import Account
from utterly_readers.calls.boundaries import other_cells, sign_of_several
from utterly_readers.calls.columns import CallColumns, Chosen, labels_in
from utterly_readers.calls.fields import columns_of_utterances, own_fields, shared_fields
from utterly_readers.calls.formats.plain_text import utterances_in_a_cell
from utterly_readers.calls.row_times import Written, in_certain_order, with_serial_dates
from utterly_readers.calls.segments import call_of, in_time_order
from utterly_readers.calls.times import check_seconds, is_too_slow, typed_time
from utterly_readers.containers.table import Row, bare_name
from utterly_readers.keyed import id_of
from utterly_readers.limits import LARGEST_RECORD, MOST_UTTERANCES
from utterly_readers.reader import Notes
from utterly_readers.spool import Spool
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.errors import InputError
from utterly_runtime.text.fields import FieldValue
from utterly_runtime.text.numbers import readings

_SHORTENED = re.compile(r"\d(?:[.,]\d{1,5})?E\+[1-9]\d")  # as Excel saves 12 digits or more
_OF_WHISPER = {"start", "end", "text"}  # and, from whisper.cpp, a speaker
_as_tuple = attrgetter(*(field.name for field in fields(Utterance)))


class _Kept(NamedTuple):
    place: str
    call_id: str | int | None
    call_labels: tuple[str, ...] | None
    order: int | None
    day: str
    written: Written
    utterance: tuple[Any, ...]
    others: dict[str, int]
    fields: dict[str, FieldValue]


class TableCalls:
    """Takes in a file's rows, then gives its calls."""

    def __init__(self, columns: CallColumns, notes: Notes, spool: Spool) -> None:
        self._columns = columns
        self._notes = notes
        self._spool = spool
        self._chosen: Chosen | None = None
        self._rows = 0
        self._account = Account()
        self._first: Row | None = None
        self._labels_vary = False  # inside a call
        self._previous: tuple[object, object] | None = None

    def add(self, row: Row, chosen: Chosen) -> None:
        self._chosen, self._first = chosen, self._first or row
        ids = chosen.call_ids or tuple(filter(None, [chosen.bare_id]))
        ids = () if self._columns.one_call else ids
        if (id := id_of(row.cells, ids)) is None and ids:
            raise InputError(f"{ids[0]!r} is empty: give every row the id of its call")
        if isinstance(id, str) and any(map(_SHORTENED.fullmatch, id.split("/"))):
            raise InputError(
                "a spreadsheet has rounded the call's id, as in 1.23457E+15, so calls would "
                "merge: export it again, with that column as text"
            )
        said = chosen.utterance(row.cells, in_a_call=bool(chosen.call_ids or not ids))
        used = (chosen.text, chosen.speaker, chosen.label, chosen.call_label)
        if not (self._columns.text or self._account.is_full):
            self._account.add(row.cells, said.text, {(name or "",) for name in used})
        if chosen.start and said.start_ms is None and row.cells[chosen.start] not in (None, ""):
            self._notes.say(
                f"times in {chosen.start!r} that are in doubt, such as 01/02/2024, "
                "are left out, and their rows keep the file's order",
                row.place,
            )
        self._labels_vary |= self._previous is not None and (
            self._previous[0] == id and self._previous[1] != said.labels
        )
        self._previous = (id, said.labels)
        self._rows += 1
        labels = labels_in(row.cells.get(chosen.call_label or ""))
        order = typed_time(row.cells[chosen.order]) if chosen.order else None
        day = "" if chosen.day == chosen.start else str(row.cells.get(chosen.day or ""))
        # With no speakers and no id, each row is a whole call, unless it has a time in one.
        whole = id is None and not (chosen.speaker or chosen.start or self._columns.one_call)
        key = str(self._rows) if whole else "" if id is None else str(id)
        written = chosen.written_times(row.cells)
        known = (chosen.text, chosen.speaker, chosen.label, chosen.order, chosen.start, chosen.end)
        others = {} if chosen.call_ids else other_cells(row.cells, known)
        kept = (row.place, id, labels, order, day, written, _as_tuple(said), others)
        self._spool.add(key, (*kept, own_fields(row.cells, chosen, said)))

    def calls(self) -> Iterator[tuple[str, Callable[[], Call]]]:
        """Each call's place, and the way to the call, which may fail without ending the rest."""
        try:
            self._account.check(needs_every_text=True)
        except InputError as error:
            raise InputError(f"{self._first and self._first.place}: {error}") from None
        varying = columns_of_utterances((row.fields for row in rows) for rows in self._groups())
        for rows in self._groups():
            first = next(rows)
            yield first.place, partial(self._call, chain([first], rows), varying)

    def _groups(self) -> Iterable[Iterator[_Kept]]:
        groups = (map(_Kept._make, stored) for _, stored in self._spool.groups())
        return [map(_with_own_id, chain.from_iterable(groups))] if self._is_one_call else groups

    @property
    def _is_one_call(self) -> bool:
        """Where a column 'id' never repeats, it numbers the utterances."""
        chosen = self._chosen
        if not (self._rows and chosen and chosen.speaker) or chosen.call_ids:
            return False
        return chosen.bare_id is None or self._spool.keys == self._rows > 1

    def _call(self, kept: Iterable[_Kept], varying: set[str]) -> Call:
        rows = _within_limits(kept)
        if self._is_one_call and not self._columns.one_call:
            _check_is_one(rows)
            self._notes.say("no column names the call, so a file is one call: see --id-column")
        if are_numbered := all(row.order is not None for row in rows):
            rows.sort(key=lambda row: row.order or 0)
        say = partial(self._notes.say, where=rows[0].place)
        written = [row.written for row in rows]
        said = with_serial_dates([Utterance(*row.utterance) for row in rows], written, say)
        if any(readings(str(start)) for start, _ in written[:1]):
            said = self._in_the_right_unit(said, written)
        given = [row.call_labels for row in rows if row.call_labels is not None]
        labels = tuple(dict.fromkeys(name for own in given for name in own)) if given else None
        if labels is None and self._labels_are_the_calls(said):
            labels, said = said[0].labels, [replace(own, labels=None) for own in said]
        if self._chosen and not self._chosen.speaker and len(said) == 1:
            said = utterances_in_a_cell(said[0])
        elif not are_numbered:
            one_day = len({row.day for row in rows}) == 1
            said = in_certain_order(said, written, one_day=one_day, say=say)
        shared = shared_fields((row.fields for row in rows), varying)
        return call_of(said, rows[0].call_id, labels, shared)

    def _in_the_right_unit(self, said: list[Utterance], written: list[Written]) -> list[Utterance]:
        """Whisper's tables have whole milliseconds, which a spreadsheet may write as 1,800."""
        if self._first and set(map(bare_name, self._first.cells)) - {"speaker"} == _OF_WHISPER:
            numbers = [
                [max(readings(str(c)).values(), default=0.5) for c in own] for own in written
            ]
            pairs = list(zip(said, numbers, strict=True))
            slowed = [replace(u, start_ms=1000 * a, end_ms=1000 * b) for u, (a, b) in pairs]
            if all(a <= b and a % 1 == b % 1 == 0 for a, b in numbers) and is_too_slow(slowed):
                return [replace(u, start_ms=int(a), end_ms=int(b)) for u, (a, b) in pairs]
        check_seconds(in_time_order(said))
        return said

    def _labels_are_the_calls(self, said: list[Utterance]) -> bool:
        column = self._chosen and self._chosen.label
        if not column or self._columns.label or self._labels_vary:
            return False
        if any(own.labels != said[0].labels for own in said):
            return False
        self._notes.say(
            f"{column!r} never changes inside a call, so it labels calls: "
            "name it with --label-column if it labels utterances"
        )
        return True


def _check_is_one(rows: list[_Kept]) -> None:
    said = [Utterance(*row.utterance) for row in rows]
    if sign := sign_of_several(said, [row.order for row in rows], [row.others for row in rows]):
        raise InputError(
            f"no column names the call, and the rows may be several, as {sign}: "
            "name the call's column with --id-column, or give --one-call"
        )


def _with_own_id(row: _Kept) -> _Kept:
    said = Utterance(*row.utterance)
    own = replace(said, id=row.call_id if said.id is None else said.id)
    return row._replace(call_id=None, utterance=_as_tuple(own))


def _within_limits(rows: Iterable[_Kept]) -> list[_Kept]:
    kept, size = [], 0
    for row in rows:
        kept.append(row)
        size += len(row.utterance[1]) + len(row.others) + len(row.fields)
        if size > LARGEST_RECORD or len(kept) > MOST_UTTERANCES:
            raise InputError(
                f"the call is over the limit of {LARGEST_RECORD:,} characters or "
                f"{MOST_UTTERANCES:,} utterances: is --id-column right?"
            )
    return kept
