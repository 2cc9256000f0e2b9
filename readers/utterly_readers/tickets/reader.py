"""The one way in for files of tickets."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from utterly_readers.containers.answers import ANSWER, TEXT, Answered, are_answers
from utterly_readers.containers.mail.eml import read_mail
from utterly_readers.containers.mail.mbox import mbox_messages
from utterly_readers.containers.recognition import layout_of
from utterly_readers.containers.rows import ROW_FORMATS, every_row, rows_of
from utterly_readers.containers.table import Row, with_paths
from utterly_readers.files import Source, place
from utterly_readers.keyed import Keyed, key_columns
from utterly_readers.kinds import page_of_tickets
from utterly_readers.limits import LARGEST_RECORD
from utterly_readers.mappings.mapping import Mapping, built_in
from utterly_readers.mappings.records import records_in
from utterly_readers.reader import EmptyRecordError, Found, Note, Notes, Reader
from utterly_readers.tickets.columns import IDS, Columns
from utterly_readers.tickets.rows import tickets_of
from utterly_runtime.errors import InputError
from utterly_runtime.text.readable import why_unreadable
from utterly_runtime.tickets.records import Ticket

_MAPPINGS = built_in("tickets")
TICKET_FORMATS = (*ROW_FORMATS, *_MAPPINGS, "eml", "mbox")


@dataclass(frozen=True)
class TicketOptions:
    format: str | None = None
    sheet: str | None = None
    columns: Columns = Columns()  # noqa: RUF009
    features: Path | None = None
    labels: Path | None = None
    mapping: Mapping | None = None
    encoding: str = "utf-8"
    column_flags: tuple[str, ...] = ()  # those given that mail cannot use


class TicketReader(Reader[Ticket]):
    noun = "tickets"

    def __init__(self, options: TicketOptions | None = None, note: Note | None = None) -> None:
        self._options = options = options or TicketOptions()
        super().__init__(note, options.encoding)
        columns = options.columns
        self._needs_label = columns.labelled and columns.needs_label
        self._tables: list[Keyed] = []
        if options.features:
            self._tables.append(_by_id(options.features, options, self.notes))
        if options.labels:
            self._tables.append(_by_id(options.labels, options, self.notes, labels=True))
        is_mapped = bool(options.mapping and options.mapping.columns.keys() - {"id", "label"})
        self._columns = replace(columns, label_is_elsewhere=bool(self._tables), is_mapped=is_mapped)
        self._known, self._named = columns.known, columns.named
        self._format = ""

    def finish(self) -> None:
        for table in self._tables:
            table.finish(self.notes)

    def _read(self, source: Source, name: str | None) -> Iterator[Found[Ticket] | InputError]:
        self._format = format = self._options.format or layout_of(source) or "csv"
        if format in ("webvtt", "srt"):
            raise source.error("captions are read as calls, by `utterly analyze`")
        if format in ("eml", "mbox"):
            self._refuse_in_a_pipe(self._options.column_flags, source, format)
        if format == "eml":
            content = source.stream.read(LARGEST_RECORD + 1)
            whole = content if len(content) <= LARGEST_RECORD else None
            tickets = self._from_mail([(place(source.path), whole)] if content else [], name)
        elif format == "mbox":
            tickets = self._from_mail(mbox_messages(source), None)
        else:
            layout = format if format in ROW_FORMATS else "json"
            rows = rows_of(source, layout, self._known, self.notes, self._options.sheet)
            is_ours, rows = are_answers(rows)
            named = self._options.mapping or _MAPPINGS.get(format)
            if is_ours:
                ours = replace(self._columns, text=(TEXT,), label=ANSWER, ids=())
                tickets = tickets_of(rows, ours)
            else:
                flat = chain.from_iterable(self._flat(row, named) for row in rows)
                tickets = tickets_of(flat, self._columns)
        other_names = [name, source.path.name] if format == "eml" else []
        for ticket in tickets:
            if isinstance(ticket, Ticket):
                ticket = self._completed(ticket, other_names)
            if isinstance(ticket, Ticket):
                self.formats[self._format] += 1
                yield Found(str(ticket._origin), ticket)
            else:
                yield ticket

    def _flat(self, row: Row | InputError, named: Mapping | None) -> Iterator[Row | InputError]:
        if isinstance(row, InputError):
            yield row
            return
        is_plain = row.under_header and not named
        for found in (
            [(row, None)] if is_plain else records_in(row, "tickets", named, page_of_tickets)
        ):
            if isinstance(found, InputError):
                yield found
                continue
            own, mapping = found
            self._format = mapping.name if mapping else self._format
            try:
                cells = mapping.row_of(own.cells, self._named) if mapping else own.cells
                cells = with_paths(cells, self._named, own.cells)
                is_told = mapping and mapping.columns.keys() - {"id", "label"}
                told = own.cells if is_told else None
                fields = mapping.fields_of(own.cells) if mapping else None
                yield replace(own, cells=cells, mapped_from=told, fields=fields)
            except InputError as error:
                yield InputError(f"{own.place}: {error}")

    def _from_mail(
        self, messages: Iterable[tuple[str, bytes | None]], name: str | None
    ) -> Iterator[Ticket | InputError]:
        for where, content in messages:
            try:
                if content is None:
                    raise InputError(f"the e-mail is over the limit of {LARGEST_RECORD:,} bytes")
                mail = read_mail(content, self._encoding)
                text = "\n".join(filter(None, (mail.subject, mail.text)))
                if self._columns.needs_text and (cause := why_unreadable(text)):
                    raise EmptyRecordError(cause)
                fields = {"date": mail.date} if mail.date else {}
                yield Ticket(text, id=mail.id or name, fields=fields, _origin=where)
            except InputError as error:
                yield type(error)(f"{where}: {error}")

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


def read_tickets(
    path: Path, columns: Columns | None = None, on_skip: Note | None = None
) -> Iterator[Ticket]:
    """A file's or a folder's tickets. An empty one is an error, or is reported to `on_skip`."""
    return TicketReader(TicketOptions(columns=columns or Columns()), on_skip).records([path])


def _by_id(path: Path, options: TicketOptions, notes: Notes, *, labels: bool = False) -> Keyed:
    """A table of features may hold the label too, which is then no feature."""
    columns = options.columns
    rows = every_row(path, columns.known, notes, options.encoding)
    if (first := next(rows, None)) is None:
        raise InputError(f"{place(path)} has no rows")
    try:
        ids = tuple(key_columns(first, columns.ids, IDS))
    except InputError as error:
        raise InputError(f"{first.place}: {error}") from None
    own = replace(columns, text=(), ids=ids, needs_text=False, label_is_elsewhere=not labels)
    if isinstance(first, Answered):
        own = replace(own, label=ANSWER)
    table = Keyed(path, "Tickets")
    for ticket in tickets_of(chain([first], rows), own):
        if isinstance(ticket, InputError):
            raise ticket
        if ticket.id is None or ticket.id in table:
            raise ticket.error("each row needs an id, and one that no other row has")
        table.add(ticket.id, ({} if labels else dict(ticket.features), ticket.label))
    return table
