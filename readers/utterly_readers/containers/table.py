"""What the formats of tables share: rows under a header, which may have titles above it."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from utterly_readers.limits import MOST_COLUMNS
from utterly_readers.reader import Notes
from utterly_runtime.errors import InputError
from utterly_runtime.text.columns import column_name
from utterly_runtime.text.fields import Fields

ROWS_BEFORE_HEADER = 50
TITLES_PASSED_OVER = "taken as the header, and the rows above it as titles"
DOCCANO_MARK = re.compile(r"(?<=\w)#(?=[^\W\d])")  # between the labels in a cell

_LONGEST_NAME = 200
_STEP = re.compile(r"[^.\[\]]+")  # of a path
_TOTALS = ("total", "totals", "grandtotal", "sum")


@dataclass(frozen=True, slots=True)
class Row:
    """A record of any file format, before its fields are given a meaning."""

    place: str
    cells: dict[str, Any]
    under_header: bool = False  # every row of its file has its columns
    semicolons: bool = False
    mapped_from: dict[str, Any] | None = None  # where a mapping has said where the text is
    fields: Fields | None = None  # which a mapping gives for the results, and no model reads


def tidy(name: object) -> str:
    """One spelling for a label, an id or a speaker, however its spaces and accents were typed."""
    text = " ".join(str(name).split())
    return normalize("NFC", text) if len(text) <= _LONGEST_NAME else text


def bare_name(name: str) -> str:
    """What a column is recognised by: one spelling for 'Call ID', 'callId' and 'Call-Id:'."""
    return _bare_name(name[:_LONGEST_NAME])


@lru_cache(4096)
def _bare_name(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def named_column(name: str, names: Collection[str], flag: str) -> str:
    """The one of `names` that a flag means."""
    if (own := _meant(name, names)) is None:
        raise InputError(f"there is no column {name!r}: check {flag}")
    return own


def _meant(name: str, names: Collection[str]) -> str | None:
    spellings = (spell for spell in (column_name, bare_name) if spell(name))
    return next((own for spell in spellings for own in names if spell(own) == spell(name)), None)


def with_paths(
    cells: dict[str, Any], paths: Sequence[str], record: dict[str, Any]
) -> dict[str, Any]:
    """`cells`, and one for each other path into `record`, such as fields.summary or notes[0]."""
    for path in (path for path in paths if _meant(path, cells) is None):
        value: Any = record
        for step in [path] if _meant(path, record) else _STEP.findall(path):
            if isinstance(value, list) and step.isdecimal():
                value = value[int(step)] if int(step) < len(value) else None
            elif isinstance(value, dict) and (key := _meant(step, value)) is not None:
                value = value[key]
            elif value is not None:
                break
        else:
            cells = {**cells, path: value}
    return cells


def usual_columns(usual: Sequence[str], names: Iterable[str]) -> list[str]:
    """Those of `names` that have one of the `usual` bare names, in the order of `usual`."""
    found = {bare_name(name): name for name in names}
    return [found[name] for name in usual if name in found]


def usual_column(usual: Sequence[str], names: Iterable[str], flag: str) -> str | None:
    """The first usual name is ours, and wins. Two of the others are ambiguous."""
    found = usual_columns(usual, names)
    if len(found) > 1 and bare_name(found[0]) != usual[0]:
        raise InputError(f"both {found[0]!r} and {found[1]!r} could be meant: choose with {flag}")
    return found[0] if found else None


def header_rank(cells: Sequence[object], known: Collection[str]) -> tuple[int, bool, bool]:
    """The header is the first row of the highest rank. `known` holds bare names."""
    names = [name for cell in cells if (name := bare_name(str(cell)))]
    named = sum(name in known for name in names)
    # A title may be a known name too, but it stands alone.
    return min(named, 2), named > 0 and len(names) > 1, bool(names)


def rows_under_header(
    records: Iterator[tuple[str, list[Any]] | InputError],
    known: Collection[str],
    notes: Notes,
    delimiter: str | None = None,
) -> Iterator[Row | InputError]:
    """The first record is the header. A sheet has no delimiter, and no cells that are cut off."""
    if isinstance(first := next(records, None), InputError):
        raise first
    where, header = first or ("", [])
    names = _names(header, where)
    repeated = _repeated(names, known, where)
    if repeated:
        notes.say(f"columns of one name, such as {min(repeated)!r}, are read as a list", where)
    for record in records:
        if isinstance(record, InputError):
            yield record
            continue
        where, cells = record
        if cells == header:  # files joined by `cat`
            continue
        if delimiter and (len(cells) < len(names) or any(cells[len(names) :])):
            yield InputError(
                f"{where}: {len(cells)} cells under a header of {len(names)}: "
                f"put quotes round a text that holds a {delimiter!r} or a line break"
            )
            continue
        cells += [""] * (len(names) - len(cells))
        if _is_totals(cells):
            yield InputError(f"{where}: a row of totals is no record: remove it")
            continue
        named = {name: cell for name, cell in zip(names, cells, strict=False) if name}
        for name, columns in repeated.items():
            named[name] = [cells[index] for index in columns if cells[index] != ""]
        yield Row(where, named, under_header=True, semicolons=delimiter == ";")


def _is_totals(cells: list[Any]) -> bool:
    if bare_name(str(cells[0])) not in _TOTALS or "" not in cells:
        return False
    return not any(letter.isalpha() for cell in cells[1:] for letter in str(cell))


def _names(header: list[Any], where: str) -> list[str]:
    if len(header) > MOST_COLUMNS:
        raise InputError(f"{where}: over the limit of {MOST_COLUMNS:,} columns")
    names = [field_name(str(cell)) for cell in header]
    while names and not names[-1]:
        names.pop()
    return names


def field_name(name: str) -> str:
    """Only `text` in these very letters is our own column, which is taken as it stands."""
    own = column_name(name)
    return "Text" if own == "text" != name.strip() else own


def _repeated(names: list[str], known: Collection[str], where: str) -> dict[str, list[int]]:
    """Jira writes a column for each label and each comment."""
    columns: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        columns.setdefault(name.lower(), []).append(index)
    repeated = {name: own for name, own in columns.items() if name and len(own) > 1}
    for name, (first, second, *_) in repeated.items():
        if bare_name(name) in known and name != "labels" and "issue_key" not in columns:
            raise InputError(
                f"{where}: columns {first + 1} and {second + 1} have one name: rename one"
            )
    return repeated
