"""A file that `utterly suggest` wrote, as a spreadsheet or Label Studio gives it back.

Only what the person entered is a label. The model's own columns are no label and no feature, and
a row with no answer says nothing, where an empty cell in other files says that no label applies.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from utterly_readers.containers.table import Row, tidy
from utterly_readers.reader import EmptyRecordError, Notes
from utterly_runtime.errors import InputError

ANSWER = "label"
GUESS, SCORE, REASON, EARLIER = "model_guess", "model_score", "why_suggested", "earlier_label"
RECORD_ID = "utterly_id"  # in a task, as Label Studio puts its own number in `id`
NO_LABEL = "(none)"
TEXT, TRANSCRIPT = "text", "transcript"  # of a ticket; of a call, in lines of "speaker: words"
CONTINUED = "continued_"  # and a number: the rest of a text that is too long for one cell

_OURS = {ANSWER, GUESS, SCORE, REASON, EARLIER}
_OF_LABEL_STUDIO = {
    *("annotation_id", "annotator", "agreement"),
    *("created_at", "updated_at", "lead_time"),
}
_GUARD = re.compile(r"^'(?=\s*[-=+@\uff1d\uff0b\uff0d\uff20])")  # against formulas, in CSV


class Answered(Row):
    """In our own layout, whatever flags and mappings say of the user's other files."""


def are_answers(rows: Iterator[Row | InputError]) -> tuple[bool, Iterator[Row | InputError]]:
    """Whether a file's rows are `Answered`, and those rows again."""
    first = list(islice(rows, 1))
    return any(isinstance(row, Answered) for row in first), chain(first, rows)


def answered(
    rows: Iterable[Row | InputError], notes: Notes, where: str
) -> Iterator[Row | InputError]:
    """The rows of any other file pass as they are."""
    latest: dict[str, Row] = {}  # Label Studio's flat exports have a row for each annotation
    for row in rows:
        if isinstance(row, InputError) or (cells := _suggestion(row)) is None:
            yield row
        else:
            key, own = str(cells.get(RECORD_ID, row.place)), replace(row, cells=cells)
            latest[key] = max(latest.get(key, own), own, key=_recency)
    given = [row for row in latest.values() if _answers(row.cells)]
    spellings = _spellings(list(latest.values()))
    for number, row in enumerate(given, 1):
        labels = [spellings.get(name, name) for name in _answers(row.cells)]
        for cells in _records(row.cells, [own for own in labels if own != NO_LABEL], number):
            yield Answered(row.place, cells, row.under_header, row.semicolons)
    if latest and not given:
        yield EmptyRecordError(f"{where} has no answers in its column {ANSWER!r}")
    elif left := len(latest) - len(given):
        notes.say(f"suggestions with no answer are left out: {left:,} of {len(latest):,}", where)


def _suggestion(row: Row) -> dict[str, Any] | None:
    """A task is made a row, with its latest annotation. Its `predictions` are the model's."""
    cells = row.cells
    if not isinstance(data := cells.get("data"), dict):  # people delete columns, so either will do
        if REASON not in cells and not (GUESS in cells and ANSWER in cells):
            return None
        return {name: _unguarded(cell) for name, cell in cells.items()}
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


def _recency(row: Row) -> tuple[bool, str]:
    return bool(_answers(row.cells)), str(row.cells.get("created_at"))  # in ISO 8601, and UTC


def _unguarded(cell: Any) -> Any:
    return _GUARD.sub("", cell) if isinstance(cell, str) else cell


def _answers(cells: dict[str, Any], column: str = ANSWER) -> list[str]:
    cell = cells.get(column)
    if isinstance(cell, str) and cell.startswith('{"choices"'):  # several, in Label Studio's CSV
        with suppress(ValueError):
            cell = json.loads(cell)
    values = cell.get("choices") if isinstance(cell, dict) else cell
    values = values if isinstance(values, list) else [values]
    names = [str(own) for own in values if own is not None]
    if TEXT not in cells:  # not at commas, as other files are: a choice from the list may hold one
        names = [name for own in names for name in own.split(";")]
    return list(filter(None, map(tidy, names)))


def _spellings(rows: Sequence[Row]) -> dict[str, str]:
    """A spreadsheet's list of labels takes them in any case, which must not make new labels."""
    known = [name for row in rows for own in (GUESS, EARLIER) for name in _answers(row.cells, own)]
    first = {name.casefold(): name for name in (*known, NO_LABEL)}
    typed = (name for row in rows for name in _answers(row.cells))
    return {name: first.setdefault(name.casefold(), name) for name in typed} | {n: n for n in known}


def _records(cells: dict[str, Any], labels: list[str], number: int) -> Iterator[dict[str, Any]]:
    """A ticket's row, or a call's row for each utterance."""
    others = _OURS | _OF_LABEL_STUDIO if "annotation_id" in cells else _OURS
    record = {name: cell for name, cell in cells.items() if name not in others}
    if RECORD_ID in record:
        record["id"] = record.pop(RECORD_ID)
    text = next((name for name in (TEXT, TRANSCRIPT) if name in record), None)
    parts = [f"{CONTINUED}{n}" for n in range(1, len(record))]
    for name in filter(record.__contains__, parts if text else ()):
        record[str(text)] = f"{record[str(text)]}{record.pop(name) or ''}"
    if text != TRANSCRIPT:
        yield record | {ANSWER: labels}
        return
    for line in str(record[TRANSCRIPT]).split("\n"):
        speaker, words = line.split(":", 1) if ":" in line else ("", line)
        said = {"speaker": speaker.strip(), "text": words.strip()}
        yield {"call_id": record.get("id", number), **said, "call_labels": labels}
