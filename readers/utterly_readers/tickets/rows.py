"""From a row of any format to a ticket."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from utterly_readers.containers.mail.eml import message_text
from utterly_readers.containers.table import Row, tidy
from utterly_readers.keyed import id_of
from utterly_readers.tickets.columns import Chosen, Columns, is_subject
from utterly_readers.tickets.decimals import with_decimal_points
from utterly_runtime.errors import InputError
from utterly_runtime.text.columns import column_name
from utterly_runtime.tickets.records import Ticket, as_ticket, is_nested


def tickets_of(rows: Iterable[Row | InputError], columns: Columns) -> Iterator[Ticket | InputError]:
    rows = iter(rows)
    for first in rows:
        if isinstance(first, InputError):
            yield first
            continue
        tickets = (_attempt(row, columns) for row in chain([first], rows))
        yield from with_decimal_points(tickets, first.semicolons)


def _attempt(row: Row | InputError, columns: Columns) -> Ticket | InputError:
    if isinstance(row, InputError):
        return row
    row = replace(row, cells={column_name(name): cell for name, cell in row.cells.items()})
    chosen = None
    try:
        chosen = columns.choose(tuple(row.cells))
        return _ticket(row, chosen, columns)
    except InputError as cause:
        error = InputError(f"{row.place}: {cause}")
    if chosen is None and row.under_header:  # no row of this file can be read
        raise error
    return error


def _ticket(row: Row, chosen: Chosen, columns: Columns) -> Ticket:
    label = row.cells.get(chosen.label or "")
    if is_nested(label) and columns.labelled:
        raise InputError("a ticket has one label, not a list")
    used = {*chosen.text, *chosen.ids, chosen.html, chosen.label}
    features: Any = {k: v for k, v in row.cells.items() if k not in used and not is_nested(v)}
    if "features" in row.cells and (not row.under_header or is_nested(row.cells["features"])):
        features = row.cells["features"]
    ticket = as_ticket(
        {
            "text": _text(row, chosen),
            "features": features,
            "id": id_of(row.cells, chosen.ids),
            "label": None if label is None else tidy(label) or None,
        }
    )
    return replace(ticket, _origin=row.place)


def _text(row: Row, chosen: Chosen) -> str:
    """Our own column `text` is the model's input as it stands. Any other body may be mail."""
    cells = {name: row.cells[name] for name in filter(None, (*chosen.text, chosen.html))}
    if not all(
        isinstance(c, str | None) or (row.under_header and not is_nested(c)) for c in cells.values()
    ):
        raise InputError("the text must be a string")
    parts = {name: str(cell) for name, cell in cells.items() if cell not in (None, "")}
    if chosen.html in parts and any(not is_subject(n) and n != chosen.html for n in parts):
        del parts[str(chosen.html)]
    subject = next((part for name, part in parts.items() if is_subject(name)), "")
    texts = (
        part if name == "text" or is_subject(name) else message_text(part, subject)
        for name, part in parts.items()
    )
    return "\n".join(filter(None, texts))
