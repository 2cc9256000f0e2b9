"""Labels from a table of their own, keyed by call id."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from utterly_readers.calls.columns import (
    CALL_IDS,
    CALL_LABELS,
    CallColumns,
    labels_in,
)
from utterly_readers.containers.answers import Answered
from utterly_readers.containers.rows import every_row
from utterly_readers.containers.table import (
    Row,
    bare_name,
    named_column,
    usual_column,
    usual_columns,
)
from utterly_readers.files import place
from utterly_readers.keyed import Keyed, id_of, key_columns
from utterly_readers.reader import Notes
from utterly_runtime.calls.records import Call
from utterly_runtime.errors import InputError

_LABELS = ("labels", "label", *CALL_LABELS, "intent", "class", "tags")
_UTTERANCES = ("utterance", "utteranceid")
_MARKS = dict.fromkeys(("1", "1.0", "true", "yes", "y", "x"), True) | dict.fromkeys(
    ("0", "0.0", "false", "no", "n", "", "none"), False
)


class LabelTable:
    """A row labels a call or, with a number in `utterance` or an `utterance_id`, one utterance."""

    def __init__(self, path: Path, columns: CallColumns, notes: Notes, encoding: str) -> None:
        self._keyed = Keyed(path, "Calls")
        self._named = columns.call_label or columns.label
        self._flag = "--call-label-column" if columns.call_label else "--label-column"
        known = {*columns.known, *_LABELS}
        for row in every_row(path, known, notes, encoding):
            try:
                keys = key_columns(row, columns.ids, ("callid", "id", *CALL_IDS))
                if (id := id_of(row.cells, keys)) is None:
                    raise InputError("the row has no id")
                self._keyed.add(id, (row.place, _utterance(row), self._labels(row, keys)))
            except InputError as error:
                raise InputError(f"{row.place}: {error}") from None
        if self._keyed.is_empty:
            raise InputError(f"{place(path)} has no labels")

    def label(self, call: Call, other_names: Iterable[str | None]) -> Call:
        """The table's labels replace any that the call came with."""
        given: dict[int | None, dict[str, None]] = {}
        positions = {("utteranceid", str(own.id)): i for i, own in enumerate(call.utterances)}
        positions |= {("utterance", str(i + 1)): i for i in range(len(call.utterances))}
        for where, utterance, labels in self._keyed.find([call.id, *other_names]):
            if utterance is not None and utterance not in positions:
                raise InputError(f"the call has no such utterance as {where} labels")
            given.setdefault(positions.get(utterance), {}).update(dict.fromkeys(labels))
        if given.keys() - {None}:
            said = (
                replace(u, labels=tuple(given.get(i, ()))) for i, u in enumerate(call.utterances)
            )
            call = replace(call, utterances=tuple(said))
        return replace(call, labels=tuple(given[None])) if None in given else call

    def finish(self, notes: Notes) -> None:
        self._keyed.finish(notes)

    def _labels(self, row: Row, keys: list[str]) -> tuple[str, ...]:
        if self._named and not isinstance(row, Answered):
            return labels_in(row.cells[named_column(self._named, row.cells, self._flag)]) or ()
        if column := usual_column(_LABELS, row.cells, "--call-label-column"):
            return labels_in(row.cells[column]) or ()
        others = {*keys, *usual_columns(_UTTERANCES, row.cells)}
        marks = {n: _MARKS.get(str(v).casefold()) for n, v in row.cells.items() if n not in others}
        if not marks or None in marks.values():
            raise InputError(
                "there is no column 'labels', and the columns are not one for each label with "
                "1 or 0: name the labels' with --call-label-column"
            )
        return tuple(name for name, marked in marks.items() if marked)


def _utterance(row: Row) -> tuple[str, str] | None:
    for column in usual_columns(_UTTERANCES, row.cells):
        if (id := id_of(row.cells, [column])) is not None:
            return bare_name(column), str(id)
    return None
