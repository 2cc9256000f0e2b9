"""A file that `utterly suggest` wrote, as a spreadsheet or Label Studio gives it back.

Only what the person entered is a label. The model's own columns are no label and no feature, and
a row with no answer says nothing, where an empty cell in other files says that no label applies.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from utterly_readers.containers.table import Row
from utterly_readers.reader import EmptyRecordError, Notes
from utterly_runtime.errors import InputError

ANSWER = "label"
GUESS, SCORE, REASON, EARLIER = "model_guess", "model_score", "why_suggested", "earlier_label"
RECORD_ID = "record_id"  # in a task, as Label Studio puts its own number in `id`
NO_LABEL = "(none)"
TEXTS = {"calls": "transcript", "tickets": "text"}
CONTINUED = "continued_"  # and a number: the rest of a text that is too long for one cell

_OURS = {ANSWER, GUESS, SCORE, REASON, EARLIER}
_OF_LABEL_STUDIO = {
    *("annotation_id", "annotator", "agreement"),
    *("created_at", "updated_at", "lead_time"),
}
_GUARD = re.compile(r"^'(?=\s*[-=+@\uff1d\uff0b\uff0d\uff20])")  # against formulas, in CSV


def answered(
    rows: Iterable[Row | InputError], notes: Notes, where: str
) -> Iterator[Row | InputError]:
    """The rows of any other file pass as they are."""
    given = left = 0
    for row in rows:
        if isinstance(row, InputError) or (cells := _suggestion(row)) is None:
            yield row
        elif answer := _answer(cells.get(ANSWER)):
            given += 1
            yield replace(row, cells=_record(cells, [] if answer == [NO_LABEL] else answer))
        else:
            left += 1
    if left and not given:
        yield EmptyRecordError(f"{where} has no answers in its column {ANSWER!r}")
    elif left:
        notes.say(f"suggestions with no answer are left out: {left:,} of {left + given:,}", where)


def _suggestion(row: Row) -> dict[str, Any] | None:
    """A task is made a row, with its latest annotation. Its `predictions` are the model's."""
    cells = row.cells
    if not isinstance(data := cells.get("data"), dict):  # people delete columns, so either will do
        return cells if REASON in cells or (GUESS in cells and ANSWER in cells) else None
    if REASON not in data:
        return None
    try:
        done = [own for own in cells.get("annotations") or () if not own.get("was_cancelled")]
        results = [result for own in done[-1:] for result in own["result"]]
        return data | {
            ANSWER: [name for own in results for name in own["value"].get("choices", ())]
        }
    except (AttributeError, KeyError, TypeError):
        raise InputError(f"{row.place}: `annotations` is not as Label Studio writes it") from None


def _answer(cell: Any) -> list[Any]:
    if isinstance(cell, str) and cell.startswith('{"choices"'):  # several, in Label Studio's CSV
        with suppress(ValueError):
            cell = json.loads(cell)
    values = cell.get("choices") if isinstance(cell, dict) else cell
    values = values if isinstance(values, list) else [values]
    return [_unguarded(own) for own in values if own is not None and str(own).strip()]


def _record(cells: dict[str, Any], answer: list[Any]) -> dict[str, Any]:
    others = _OURS | _OF_LABEL_STUDIO if "annotation_id" in cells else _OURS
    record = {name: _unguarded(cell) for name, cell in cells.items() if name not in others}
    if RECORD_ID in record:
        record["id"] = record.pop(RECORD_ID)
    text = next((name for name in record if name in TEXTS.values()), None)
    for name in [name for name in record if text and re.fullmatch(rf"{CONTINUED}\d+", name)]:
        record[str(text)] = f"{record[str(text)]}{record.pop(name) or ''}"
    if text != TEXTS["calls"]:
        return record | {ANSWER: answer[0] if len(answer) == 1 else answer}
    # A label from the list of choices may hold a comma, which parts labels in other files.
    return record | {"call_labels": [name for own in answer for name in str(own).split(";")]}


def _unguarded(cell: Any) -> Any:
    return _GUARD.sub("", cell) if isinstance(cell, str) else cell
