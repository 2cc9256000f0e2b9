"""Reads what each label means: a table of `label`, `description` and, for calls, `level`."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from utterly.loading import AnyPath
from utterly_models.calls.labels import LEVELS, Level
from utterly_readers.containers.rows import every_row
from utterly_readers.containers.table import tidy, usual_columns
from utterly_readers.reader import Notes
from utterly_runtime.errors import InputError

_COLUMNS = (
    ("label", "topic", "category", "intent", "name"),
    ("description", "definition"),
    ("level",),
)
_LEVELS: dict[str, Collection[Level]] = {
    "call": ["calls"],
    "utterance": ["utterances"],
    "both": LEVELS,
}
_MOST_LABELS = 2_000
_LONGEST = 10_000  # characters


class Description(NamedTuple):
    place: str
    label: str
    text: str
    levels: Collection[Level]  # none, where the file does not say


def read_descriptions(
    source: AnyPath | Mapping[str, str], encoding: str | None
) -> list[Description]:
    found: list[Description] = []
    seen: dict[tuple[str, str, Level], str] = {}
    for place, label, text, level in _rows(source, encoding):
        if not label:
            raise InputError(f"{place}: there is no label: the columns are label and description")
        if not any(map(str.isalpha, text)):
            raise InputError(f"{place}: the description is empty: say what the label means")
        if len(text) > _LONGEST or len(found) == _MOST_LABELS:
            raise InputError(
                f"{place}: the limit is {_MOST_LABELS:,} descriptions of {_LONGEST:,} characters"
            )
        levels = _LEVELS.get(level.casefold().removesuffix("s"), ())
        if level and not levels:
            raise InputError(f"{place}: a level is calls, utterances or both, or is left empty")
        for at in levels or LEVELS:
            for column, value in (("label", label), ("description", text.rstrip("."))):
                if (earlier := seen.setdefault((column, value.casefold(), at), place)) != place:
                    raise InputError(f"{place}: the {column} repeats that of {earlier}")
        found.append(Description(place, label, text, levels))
    if not found:
        raise InputError("--describe has no descriptions: give a label and a description a row")
    return found


def _rows(source: AnyPath | Mapping[str, str], encoding: str | None) -> Iterator[tuple[str, ...]]:
    if isinstance(source, Mapping):
        for number, pair in enumerate(source.items(), 1):
            if not all(isinstance(value, str) for value in pair):
                raise InputError("`describe` maps each label to its description, both as strings")
            yield f"description {number}", *map(tidy, pair), ""
        return
    known = [name for names in _COLUMNS for name in names]
    for row in every_row(Path(source), known, Notes(None), encoding):
        cells = (map(row.cells.get, usual_columns(names, row.cells)) for names in _COLUMNS)
        yield row.place, *(tidy(next((c for c in own if c is not None), "")) for own in cells)
