"""What the formats of tables share: rows under a header, which may have titles above it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from utterly_readers.limits import MOST_COLUMNS
from utterly_runtime.errors import InputError
from utterly_runtime.text.columns import column_name

ROWS_BEFORE_HEADER = 50
TITLES_PASSED_OVER = "taken as the header, and the rows above it as titles"

_LONGEST_NAME = 200
_TOTALS = ("total", "totals", "grandtotal", "sum")


@dataclass(frozen=True, slots=True)
class Row:
    """A record of any file format, before its fields are given a meaning."""

    place: str
    cells: dict[str, Any]
    under_header: bool = False  # every row of its file has its columns
    semicolons: bool = False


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
    for spell in (column_name, bare_name):
        for own in names:
            if spell(name) and spell(own) == spell(name):
                return own
    raise InputError(f"there is no column {name!r}: check {flag}")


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
    records: Iterator[tuple[str, list[Any]] | InputError], delimiter: str | None = None
) -> Iterator[Row | InputError]:
    """The first record is the header. A sheet has no delimiter, and no cells that are cut off."""
    if isinstance(first := next(records, None), InputError):
        raise first
    where, header = first or ("", [])
    names = _names(header, where)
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
        yield Row(where, named, under_header=True, semicolons=delimiter == ";")


def _is_totals(cells: list[Any]) -> bool:
    if bare_name(str(cells[0])) not in _TOTALS or "" not in cells:
        return False
    return not any(letter.isalpha() for cell in cells[1:] for letter in str(cell))


def _names(header: list[Any], where: str) -> list[str]:
    if len(header) > MOST_COLUMNS:
        raise InputError(f"{where}: over the limit of {MOST_COLUMNS:,} columns")
    names = [column_name(str(cell)) for cell in header]
    while names and not names[-1]:
        names.pop()
    first: dict[str, int] = {}
    for index, name in enumerate(names, 1):
        if name and first.setdefault(name, index) != index:
            raise InputError(
                f"{where}: columns {first[name]} and {index} have one name: rename one"
            )
    return names
