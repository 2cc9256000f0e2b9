"""The one way in for files of tickets."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from utterly_readers.containers.json_objects import unwrapped
from utterly_readers.containers.mail.eml import read_mail
from utterly_readers.containers.mail.mbox import mbox_messages
from utterly_readers.containers.recognition import layout_of
from utterly_readers.containers.rows import ROW_FORMATS, every_row, rows_of
from utterly_readers.containers.table import Row
from utterly_readers.files import Source, place
from utterly_readers.keyed import Keyed, key_columns
from utterly_readers.limits import LARGEST_RECORD
from utterly_readers.reader import Found, Note, Notes, Reader
from utterly_readers.tickets import zendesk
from utterly_readers.tickets.columns import IDS, Columns
from utterly_readers.tickets.rows import tickets_of
from utterly_runtime.errors import InputError
from utterly_runtime.tickets.records import Ticket

TICKET_FORMATS = (*ROW_FORMATS, "zendesk", "eml", "mbox")

_PAGES = ("tickets", "results", "records", "data")


@dataclass(frozen=True)
class TicketOptions:
    format: str | None = None
    sheet: str | None = None
    columns: Columns = Columns()  # noqa: RUF009
    features: Path | None = None
    labels: Path | None = None


class TicketReader(Reader[Ticket]):
    noun = "tickets"

    def __init__(self, options: TicketOptions | None = None, note: Note | None = None) -> None:
        super().__init__(note)
        self._options = options = options or TicketOptions()
        columns = options.columns
        self._needs_label = columns.labelled and columns.needs_label
        self._tables: list[Keyed] = []
        if options.features:
            self._tables.append(_by_id(options.features, columns, self.notes))
        if options.labels:
            self._tables.append(_by_id(options.labels, columns, self.notes, labels=True))
        self._columns = replace(columns, needs_label=False) if self._tables else columns
        self._known = columns.known
        self._format = ""

    def finish(self) -> None:
        for table in self._tables:
            table.finish(self.notes)

    def _read(self, source: Source, name: str | None) -> Iterator[Found[Ticket] | InputError]:
        self._format = format = self._options.format or layout_of(source) or "csv"
        if format in ("webvtt", "srt"):
            raise source.error("captions are read as calls, by `utterly analyze`")
        if format == "eml":
            content = source.stream.read(LARGEST_RECORD + 1)
            whole = content if len(content) <= LARGEST_RECORD else None
            tickets = _from_mail([(place(source.path), whole)] if content else [], name)
        elif format == "mbox":
            tickets = _from_mail(mbox_messages(source), None)
        else:
            layout = "json" if format == "zendesk" else format
            rows = rows_of(source, layout, self._known, self.notes, self._options.sheet)
            tickets = tickets_of(chain.from_iterable(map(self._flat, rows)), self._columns)
        other_names = [name, source.path.name] if format == "eml" else []
        for ticket in tickets:
            if isinstance(ticket, Ticket):
                ticket = self._completed(ticket, other_names)
            if isinstance(ticket, Ticket):
                self.formats[self._format] += 1
                yield Found(str(ticket._origin), ticket)
            else:
                yield ticket

    def _flat(self, row: Row | InputError) -> Iterator[Row | InputError]:
        if isinstance(row, InputError) or row.under_header or "text" in row.cells:
            yield row
            return
        if isinstance(inner := row.cells.get("ticket"), dict):
            row = replace(row, cells={"comments": row.cells.get("comments"), **inner})
        for own in unwrapped(row, _PAGES):
            if isinstance(own, Row) and (
                self._format == "zendesk" or zendesk.recognises(own.cells)
            ):
                self._format = "zendesk"
                own = replace(own, cells=zendesk.cells_of(own.cells, self._columns.named_label))
            yield own

    def _completed(self, ticket: Ticket, other_names: list[str | None]) -> Ticket | InputError:
        for table in self._tables:
            for features, label in table.find([ticket.id, *other_names]):
                own = {
                    name: value
                    for name, value in ticket.features.items()
                    if value not in (None, "")
                }
                merged = {**ticket.features, **features, **own}
                ticket = replace(ticket, features=merged, label=label or ticket.label)
        if self._needs_label and ticket.label is None:
            mend = "give it one, here or in a table of --labels, or remove it"
            return ticket.error(f"the ticket has no label: {mend}")
        return ticket


def read_tickets(path: Path, columns: Columns | None = None) -> Iterator[Ticket]:
    """A file's or a folder's tickets, one at a time."""
    return TicketReader(TicketOptions(columns=columns or Columns())).records([path])


def _from_mail(
    messages: Iterable[tuple[str, bytes | None]], name: str | None
) -> Iterator[Ticket | InputError]:
    for where, content in messages:
        try:
            if content is None:
                raise InputError(f"the e-mail is over the limit of {LARGEST_RECORD:,} bytes")
            mail = read_mail(content)
            text = "\n".join(filter(None, (mail.subject, mail.text)))
            yield Ticket(text, id=mail.id or name, _origin=where)
        except InputError as error:
            yield InputError(f"{where}: {error}")


def _by_id(path: Path, columns: Columns, notes: Notes, *, labels: bool = False) -> Keyed:
    """A table of features may hold the label too, which is then no feature."""
    rows = every_row(path, columns.known, notes)
    if (first := next(rows, None)) is None:
        raise InputError(f"{place(path)} has no rows")
    try:
        ids = tuple(key_columns(first, columns.ids, IDS))
    except InputError as error:
        raise InputError(f"{first.place}: {error}") from None
    own = replace(columns, text=(), ids=ids, needs_text=False, needs_label=labels)
    table = Keyed(path, "Tickets")
    for ticket in tickets_of(chain([first], rows), own):
        if isinstance(ticket, InputError):
            raise ticket
        if ticket.id is None or ticket.id in table:
            raise ticket.error("each row needs an id, and one that no other row has")
        table.add(ticket.id, ({} if labels else dict(ticket.features), ticket.label))
    return table
