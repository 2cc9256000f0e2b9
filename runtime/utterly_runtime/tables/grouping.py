"""Which of a table's utterances make each call, and in what order, on arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from utterly_runtime.arrays import Bool
from utterly_runtime.calls.joined import SEPARATOR, JoinedUtterances
from utterly_runtime.errors import InputError
from utterly_runtime.tables.columns import (
    Rows,
    as_text,
    column_of,
    decoded,
    is_null,
    is_text,
    take,
    take_rows,
)
from utterly_runtime.text.roles import UNKNOWN

_CALLS_AT_ONCE = 1024
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


class Fault(IntEnum):
    """Why a row is left out of its call."""

    NONE, NO_TEXT, NOT_UTF8, NO_ORDER, NO_CALL, NO_UTTERANCES = range(6)


CAUSES = {
    Fault.NONE: None,
    Fault.NO_TEXT: "the text is null",
    Fault.NOT_UTF8: "the text or the speaker is not valid UTF-8",
    Fault.NO_ORDER: "the utterance's order is null",
    Fault.NO_CALL: "the row has no call id",
    Fault.NO_UTTERANCES: "the call has no utterances",
}


@dataclass(frozen=True)
class CallColumns:
    call_id: str
    speaker: str | None
    text: str
    order: str | None
    utterances: str


def has_nested_utterances(schema: pa.Schema, name: str, text: str) -> bool:
    """Beside a column of text, one of that name may be a count."""
    if name not in schema.names:
        return False
    return isinstance(schema.field(name).type, _LISTS) or text not in schema.names


class Grouping:
    """Calls are numbered as they first appear. All rows without an id make one, which fails."""

    def __init__(self, table: pa.Table, columns: CallColumns) -> None:
        self.is_nested = has_nested_utterances(table.schema, columns.utterances, columns.text)
        if self.is_nested:
            self.utterances, self.call_of, outside = _unnested(table, columns)
        else:
            self.utterances = table
            self.call_of, outside = _numbered(column_of(table, columns.call_id, "call_id"))
        self.calls = int(self.call_of.max(initial=-1)) + 1

        said = self.utterances
        self.texts, bad_text = as_text(column_of(said, columns.text, "text"), columns.text)
        self.speakers, bad_speaker = _speakers(said, columns.speaker)
        self.faults = np.zeros(len(said), np.int8)
        keys = {"call": self.call_of}
        if columns.order is not None:
            keys["order"] = _order(said, columns.order)
            self.faults[is_null(keys["order"])] = Fault.NO_ORDER
        self.faults[is_null(self.texts)] = Fault.NO_TEXT
        self.faults[bad_text | bad_speaker] = Fault.NOT_UTF8
        self.faults[outside] = Fault.NO_UTTERANCES if self.is_nested else Fault.NO_CALL

        by_call = pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys])  # stable
        self.in_order: Rows = by_call.to_numpy().astype(np.intp)
        self.good: Rows = self.in_order[self.faults[self.in_order] == Fault.NONE]

    def counts(self, rows: Rows) -> Rows:
        """How many of these rows each call has."""
        return np.bincount(self.call_of[rows], minlength=self.calls)

    def joined(self) -> Iterator[JoinedUtterances]:
        """Each call that has a good row."""
        lengths = self.counts(self.good)
        bounds = np.append(0, lengths[lengths > 0].cumsum())
        speakers = self.speakers.fill_null(UNKNOWN)
        for first in range(0, len(bounds) - 1, _CALLS_AT_ONCE):
            own = bounds[first : first + _CALLS_AT_ONCE + 1]
            rows, offsets = self.good[own[0] : own[-1]], own - own[0]
            both = (_join(column.take(rows), offsets) for column in (speakers, self.texts))
            yield from map(JoinedUtterances, *both, np.diff(own).tolist())

    def shared(self, column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, bool]:
        """Each call's one value, or null if it has several, and whether most calls have several.

        A null agrees with any value, as an export may fill in only a call's first row.
        """
        rows = self.in_order[~is_null(column)[self.in_order]]
        counts = self.counts(rows)
        bounds = np.append(0, counts.cumsum())
        changes = _changes(take(decoded(column), rows), bounds)
        firsts = np.where(changes | (counts == 0), -1, np.append(rows, -1)[bounds[:-1]])
        return take(column, firsts), bool(2 * changes.sum() > (counts > 1).sum())


def _changes(values: pa.ChunkedArray, bounds: Rows) -> Bool:
    """Whether the values differ between each bound and the next."""
    try:
        differs = np.asarray(pc.not_equal(values[:-1], values[1:]), bool)
    except pa.ArrowNotImplementedError:  # lists and structs are compared only as whole arrays
        spans = pairwise(bounds.tolist())
        return np.array(
            [b - a > 1 and values[a : b - 1] != values[a + 1 : b] for a, b in spans], bool
        )
    runs = np.concatenate([[0], differs.cumsum(), [0]])
    changes: Bool = (np.diff(bounds) > 1) & (runs[bounds[:-1]] != runs[bounds[1:] - 1])
    return changes


def _numbered(ids: pa.ChunkedArray) -> tuple[Rows, Rows]:
    """Each row's call, and the rows with no id."""
    if pa.types.is_nested(ids.type):
        raise InputError(f"a call's id must be a number or text, not {ids.type}")
    ids = decoded(ids.cast(getattr(ids.type, "storage_type", ids.type)))
    missing = is_null(ids)
    if is_text(ids.type):
        missing = np.asarray(pc.binary_length(ids).fill_null(0), int) == 0
    chunks = pc.dictionary_encode(ids, null_encoding="encode").chunks
    numbers = np.concatenate([np.empty(0, np.intp), *(own.indices.to_numpy() for own in chunks)])
    return numbers, np.flatnonzero(missing)


def _unnested(table: pa.Table, columns: CallColumns) -> tuple[pa.Table, Rows, Rows]:
    """The utterances, each one's call, and the rows of nulls that stand in for empty calls."""
    lists = table[name := columns.utterances]
    if lists.type in (pa.null(), pa.list_(pa.null())):  # pandas, with no utterance to go by
        names = filter(None, [columns.speaker, columns.text, columns.order])
        said = pa.list_(pa.struct(dict.fromkeys(names, pa.null())))
        lists = pa.chunked_array([pa.nulls(len(lists), said)])
    if not (isinstance(lists.type, _LISTS) and pa.types.is_struct(lists.type.value_type)):
        raise InputError(f"the column {name!r} must hold lists of structs, not {lists.type}")
    said = pa.table(pc.list_flatten(lists).flatten(), [own.name for own in lists.type.value_type])
    lengths = np.asarray(pc.list_value_length(lists).fill_null(0), np.intp)
    call_of = np.arange(len(table)).repeat(np.maximum(lengths, 1))
    is_said = lengths[call_of] > 0
    if not is_said.all():
        said = take_rows(said, np.where(is_said, is_said.cumsum() - 1, -1))
    return said, call_of, np.flatnonzero(~is_said)


def _speakers(said: pa.Table, name: str | None) -> tuple[pa.Array, Bool]:
    if name is None:
        return as_text(pa.chunked_array([pa.nulls(len(said))]), "")
    column = decoded(column_of(said, name, "speaker"))
    is_a_channel = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    return as_text(column.cast(pa.string()) if is_a_channel else column, name)


def _order(said: pa.Table, name: str) -> pa.ChunkedArray:
    column = decoded(column_of(said, name, "order"))
    if is_text(column.type) or pa.types.is_nested(column.type):  # as text, 10 comes before 2
        raise InputError(f"the column {name!r} must hold numbers or times, not {column.type}")
    return column


def _join(strings: pa.Array, offsets: Rows) -> list[bytes]:
    lists = pa.LargeListArray.from_arrays(offsets, strings.cast(pa.large_binary()))
    joined: list[bytes] = pc.binary_join(lists, pa.scalar(SEPARATOR, pa.large_binary())).to_pylist()
    return joined
