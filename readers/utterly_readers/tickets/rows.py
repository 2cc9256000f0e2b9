"""From a row of any format to a ticket."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from utterly_readers.accounting import Account, elsewhere, unread_prose, words_in
from utterly_readers.containers.mail.eml import message_text
from utterly_readers.containers.table import (
    DOCCANO_MARK,
    Row,
    bare_name,
    field_name,
    tidy,
    usual_columns,
)
from utterly_readers.keyed import id_of
from utterly_readers.mappings.drafts import draft_of
from utterly_readers.reader import EmptyRecordError
from utterly_readers.tickets.columns import Chosen, Columns, is_subject
from utterly_readers.tickets.decimals import with_decimal_points
from utterly_runtime.errors import InputError
from utterly_runtime.text.fields import fields_in
from utterly_runtime.text.personal import screened
from utterly_runtime.text.readable import why_unreadable
from utterly_runtime.tickets.records import Ticket, as_ticket, is_nested

_MOST_HELD = 1_000
_OF_A_LINK = {"id", "self", "_links"}


def tickets_of(rows: Iterable[Row | InputError], columns: Columns) -> Iterator[Ticket | InputError]:
    rows = (row if isinstance(row, InputError) else _with_our_names(row) for row in rows)
    for first in rows:
        if isinstance(first, InputError):
            yield first
            continue
        tickets = (_attempt(row, columns) for row in _accounted(first, rows, columns))
        yield from with_decimal_points(tickets, first.semicolons)


def _with_our_names(row: Row) -> Row:
    return replace(row, cells={field_name(name): cell for name, cell in row.cells.items()})


def _accounted(
    first: Row, rest: Iterator[Row | InputError], columns: Columns
) -> Iterator[Row | InputError]:
    """The file's first rows are held back until their words are known to be in their texts."""
    account, held, breakage = Account(), list[Row | InputError](), None
    try:
        for row in chain([first], rest):
            held.append(row)
            if len(held) > _MOST_HELD or (isinstance(row, Row) and not _add(account, row, columns)):
                break
    except InputError as error:
        breakage = error
    try:
        account.check()
    except InputError as error:
        raise InputError(f"{first.place}: {error}") from None
    yield from chain(held, rest)
    if breakage:
        raise breakage


def _add(account: Account, row: Row, columns: Columns) -> bool:
    """Whether to go on with the next row."""
    try:
        chosen = columns.choose(tuple(row.cells))
    except InputError:
        return False
    if not chosen.is_a_guess or chosen.other_ids or row.mapped_from:
        return False  # a help desk's body is certain, and a ticket without one is judged alone
    parts = {name: str(row.cells[name] or "") for name in filter(None, (*chosen.text, chosen.html))}
    text, used = "\n".join(parts.values()), _used(chosen, columns)
    account.add(row.cells, text, used, has_body=_has_body(parts))
    return not account.is_full


def _has_body(parts: dict[str, str]) -> bool:
    """Our own column `text` is taken as it stands, even empty."""
    bodies = (part for name, part in parts.items() if not is_subject(name))
    return "text" in parts or any(map(str.isalnum, chain.from_iterable(bodies)))


def _without_links(value: Any) -> Any:
    """A status, a project or a linked issue has a description too, which is not the ticket's."""
    if isinstance(value, list):
        return list(map(_without_links, value))
    if isinstance(value, dict) and not _OF_A_LINK & value.keys():
        return {key: _without_links(own) for key, own in value.items()}
    return value if isinstance(value, str) else None


def _used(chosen: Chosen, columns: Columns) -> set[tuple[str]]:
    names = (*chosen.text, chosen.html, chosen.label, "features", *columns.trained.features)
    return {(name,) for name in names if name}


def _attempt(row: Row | InputError, columns: Columns) -> Ticket | InputError:
    if isinstance(row, InputError):
        return row
    try:
        chosen = columns.choose(tuple(row.cells))
    except InputError as cause:
        if row.under_header:  # no row of this file can be read
            raise InputError(f"{row.place}: {cause}") from None
        mend = ", or give --mapping, for which `utterly check` writes one to start from"
        return InputError(f"{row.place}: {cause}{mend if draft_of(row.cells) else ''}")
    try:
        return _ticket(row, chosen, columns)
    except InputError as cause:
        return type(cause)(f"{row.place}: {cause}")


def _label(row: Row, chosen: Chosen, columns: Columns) -> str | None:
    """Tools for labelling write a list, and help desks an object with a name."""
    value = row.cells.get(chosen.label or "")
    if row.under_header and isinstance(value, str) and chosen.label == "label" != columns.label:
        value = DOCCANO_MARK.split(value) if columns.labelled else value
    values = [
        own.get("name") or own.get("display_value") or own.get("value") or own
        if isinstance(own, dict)
        else own
        for own in (value if isinstance(value, list) else [value])
    ]
    labels = {tidy(own) for own in values if own is not None} - {""}
    if len(labels) < 2 and not any(map(is_nested, values)):
        return next(iter(labels), None)
    if columns.labelled:
        mend = " (if a # is part of its name, give --label-column label)" * row.under_header
        raise InputError(f"a ticket has one label, not a list of several{mend}")
    return None


def _ticket(row: Row, chosen: Chosen, columns: Columns) -> Ticket:
    parts = _parts(row, chosen)
    text, has_body = "\n".join(filter(None, parts.values())), _has_body(parts)
    is_empty = not any(map(str.isalnum, text))
    if chosen.is_a_guess and (is_empty or not has_body):
        record = {k: _without_links(v) for k, v in (row.mapped_from or {}).items()} | row.cells
        for steps, prose in unread_prose(record, text, _used(chosen, columns), has_body=has_body):
            if len(words_in(prose)) > len(words_in(text)):
                lack = "'s text is empty" if is_empty else " has no body"
                raise InputError(f"the ticket{lack}, and it has words {elsewhere(steps)}")
    if columns.needs_text and (cause := why_unreadable(text)):
        raise EmptyRecordError(cause)
    used = {*chosen.text, *chosen.ids, *chosen.other_ids, chosen.html, chosen.label}
    cells = row.cells.items()
    features: Any = {k.lower(): v for k, v in cells if k not in used and not is_nested(v)}
    if "features" in row.cells and (not row.under_header or is_nested(row.cells["features"])):
        features = row.cells["features"]
    ticket = as_ticket(
        {
            "text": text,
            "features": features,
            "id": id_of(row.cells, chosen.ids),
            "label": _label(row, chosen, columns),
        }
    )
    copies = {*chosen.text, *chosen.ids, chosen.html or ""}
    fields = fields_in(row.cells, copies) | dict(row.fields or {})
    kept = usual_columns([bare_name(name) for name in columns.kept], fields if columns.kept else ())
    return replace(ticket, fields=screened(fields, text, kept), _origin=row.place)


def _parts(row: Row, chosen: Chosen) -> dict[str, str]:
    """Our own column `text` is the model's input as it stands. Any other body may be mail."""
    cells = {name: row.cells[name] for name in filter(None, (*chosen.text, chosen.html))}
    if not all(
        isinstance(c, str | None) or (row.under_header and not is_nested(c)) for c in cells.values()
    ):
        raise InputError("the text must be a string")
    parts = {name: "" if cell is None else str(cell) for name, cell in cells.items()}
    if chosen.html and any(
        own and not is_subject(n) and n != chosen.html for n, own in parts.items()
    ):
        del parts[chosen.html]
    subject = next((part for name, part in parts.items() if part and is_subject(name)), "")
    return {
        name: part if name == "text" or is_subject(name) else message_text(part, subject)
        for name, part in parts.items()
    }
