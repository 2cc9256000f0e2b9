"""Which of a table's other columns are a call's own, such as its date, queue and agent."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from utterly_readers.calls.columns import Chosen
from utterly_readers.calls.times import FIRST_DATE_MS
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.text.fields import Fields, FieldValue, fields_in

_CALLS_JUDGED, _ROWS_JUDGED = 200, 200
_MOST_LIVE_FIELDS = 64


def own_fields(cells: Mapping[str, Any], chosen: Chosen, said: Utterance) -> dict[str, FieldValue]:
    """A time that was not understood, such as 01/02/2024, may still be the call's date."""
    times = (chosen.start, chosen.end) if said.start_ms is not None else ()
    ids = (*chosen.call_ids, chosen.id, chosen.bare_id)
    used = (chosen.text, chosen.speaker, chosen.order, chosen.label, "call_labels", *ids, *times)
    return fields_in(cells, set(filter(None, used)))


def columns_of_utterances(calls: Iterable[Iterable[Fields]]) -> set[str]:
    """Those that change inside most calls, as a confidence does. A short call may hide that."""
    changes: Counter[str] = Counter()
    filled: Counter[str] = Counter()  # calls in which it could change
    for call in islice(calls, _CALLS_JUDGED):
        rows = list(islice(call, _ROWS_JUDGED))
        cells = Counter(name for row in rows for name, own in row.items() if own is not None)
        filled.update(name for name, count in cells.items() if count > 1)
        changes.update(name for name, values in _values(rows).items() if len(values) > 1)
    return {name for name, count in changes.items() if 2 * count > filled[name]}


def shared_fields(rows: Iterable[Fields], left_out: Collection[str]) -> Fields:
    """An empty cell agrees with any. A column that changes, as after a transfer, has no value."""
    return {
        name: next(iter(values)) if len(values) == 1 else None
        for name, values in _values(rows).items()
        if name not in left_out
    }


class LiveFields:
    """Those that stay the same through a call's events, which are not kept. Empty ones agree."""

    def __init__(self) -> None:
        self.size = 0  # in characters
        self._first: dict[str, FieldValue] = {}
        self._changing: set[str] = set()

    def add(self, fields: Fields) -> None:
        for name, value in fields.items():
            if name not in self._first and len(self._first) < _MOST_LIVE_FIELDS:
                self._first[name] = None
                self.size += len(name)
            if value is None or (known := self._first.get(name, value)) == value:
                continue
            if known is None:
                self._first[name] = value
                self.size += len(str(value))
            else:
                self._changing.add(name)

    def shared(self) -> Fields:
        return {name: own for name, own in self._first.items() if name not in self._changing}


def with_start_date(call: Call) -> Call:
    """Where its utterances have dates, the first is the call's too."""
    start = call.utterances[0].start_ms
    if start is not None and start >= FIRST_DATE_MS:
        with suppress(ValueError, OverflowError):
            started = datetime.fromtimestamp(start // 1000, UTC).isoformat()
            return replace(call, fields={"started_at": started, **call.fields})
    return call


def _values(rows: Iterable[Fields]) -> dict[str, dict[FieldValue, None]]:
    found: dict[str, dict[FieldValue, None]] = {}
    for row in rows:
        for name, value in row.items():
            values = found.setdefault(name, {})
            if value is not None:
                values[value] = None
    return found
