"""From a file's rows or objects to its calls."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain, islice

from utterly_readers.calls.columns import CallColumns, Chosen, is_spoken
from utterly_readers.calls.formats import amazon_events, native
from utterly_readers.calls.mapped import Context, mapped_call, mapped_id
from utterly_readers.calls.table_calls import TableCalls
from utterly_readers.calls.vendors import EVENTS, MODULES, module_call, module_of
from utterly_readers.containers.table import Row, with_paths
from utterly_readers.files import Source
from utterly_readers.kinds import NESTED, is_a_ticket, page_of_calls, takes_columns
from utterly_readers.limits import MOST_LINES
from utterly_readers.mappings.drafts import draft_of
from utterly_readers.mappings.expressions import Object, search
from utterly_readers.mappings.mapping import Mapping
from utterly_readers.mappings.records import Mapped, records_in
from utterly_readers.reader import Notes
from utterly_readers.spool import Spool
from utterly_runtime.calls.records import Call
from utterly_runtime.errors import InputError

Reading = tuple[str, str, Callable[[], Call]]  # a place, a format and the way to the call there


class _BadTableError(InputError):
    """No row of the file can be read."""


class ObjectCalls:
    """Whole calls as they come. Rows and events wait for the file's end, as they may mix."""

    def __init__(
        self,
        format: str,
        named: Mapping | None,
        columns: CallColumns,
        notes: Notes,
        context: Context,
    ) -> None:
        self.is_passed_over = False
        self._format = self._table_format = format
        self._named = named
        self._columns = columns
        self._has_flags = bool(
            columns.text or columns.speaker or columns.start or columns.time_unit
        )
        self._context = context
        self._rows, self._events = Spool(), Spool()
        self._table = TableCalls(columns, notes, self._rows)
        self._streams: dict[str, Mapping] = {}
        self._ids: dict[str, tuple[object, object]] = {}  # each stream's first and latest

    def readings(
        self, rows: Iterable[Row | InputError], source: Source
    ) -> Iterator[Reading | InputError]:
        with closing(self._rows), closing(self._events):
            for found in chain.from_iterable(map(self._records, rows)):
                if isinstance(found, InputError):
                    yield found
                    continue
                try:
                    yield from filter(None, [self._take(*found)])
                except _BadTableError as error:
                    raise InputError(f"{found[0].place}: {error}") from None
                except InputError as error:
                    yield InputError(f"{found[0].place}: {error}")
            tabled = ((where, self._table_format, read) for where, read in self._table.calls())
            for done, reading in enumerate(chain(self._streamed(), tabled)):
                source.share_done = done / (self._rows.keys + self._events.keys)
                yield reading

    def _records(self, row: Row | InputError) -> Iterable[Mapped | InputError]:
        if isinstance(row, InputError):
            return [row]
        if not (self._named or self._format in (*NESTED, *MODULES)):
            return [(row, None)]
        return records_in(row, "calls", self._named, page_of_calls)

    def _take(self, row: Row, mapping: Mapping | None) -> Reading | None:
        module = self._format if self._format in MODULES else None
        if not (module or mapping) and self._format in NESTED:
            module = module_of(row.cells)
            # A stream has more kinds of message than those that it is recognised by.
            mapping = next((m for m in self._streams.values() if m.keys & row.cells.keys()), None)
        if module == EVENTS:
            self._events.add(
                f"{EVENTS}\n{amazon_events.call_id(row.cells)}", (row.place, row.cells)
            )
            return None
        if module:
            return row.place, module, partial(module_call, module, row.cells, self._context)
        if mapping and not mapping.utterances:
            cells = mapping.fields_of(row.cells) | mapping.row_of(row.cells)
            cells = with_paths(cells, self._columns.named, row.cells)
            return self._by_columns(Row(row.place, cells), mapping.name)
        if not mapping or (self._has_flags and takes_columns(mapping) and not self._named):
            return self._by_columns(row, self._format)
        if cause := search(mapping.passes_over, row.cells):
            self.is_passed_over = True
            self._context.say(f"passed over, as it is {cause}")
        elif mapping.stream:
            self._add_to_stream(row, mapping)
        else:
            return row.place, mapping.name, partial(mapped_call, mapping, row.cells, self._context)
        return None

    def _by_columns(self, row: Row, format: str) -> Reading | None:
        if format not in ("csv", "tsv", "xlsx") and native.recognises(row.cells):
            return row.place, format, partial(native.read, row.cells, self._columns)
        if not row.under_header or format == "parquet":
            row = replace(row, cells=with_paths(row.cells, self._columns.named, row.cells))
        if is_spoken(row.cells):
            self._table.add(row, self._chosen(row))
            self._table_format = format
        return None

    def _chosen(self, row: Row) -> Chosen:
        refusal = _BadTableError if row.under_header else InputError
        if not (self._has_flags or (row.under_header and self._rows.keys)) and is_a_ticket(
            row.cells
        ):
            raise refusal("these are tickets, for `utterly route`: if not, give --text-column")
        try:
            chosen = self._columns.choose(tuple(row.cells))
        except InputError as error:
            if row.under_header:
                raise refusal(str(error)) from None
            draft = draft_of(row.cells)
            cause = draft.hint if draft and not self._columns.named else error
            raise refusal(f"not a call of a known format, and {cause}") from None
        is_unsure = chosen.speaker is None and not (self._columns.text or row.under_header)
        if is_unsure and (draft := draft_of(row.cells)) and "speaker" in draft.fields:
            raise refusal(f"not a call of a known format, and {draft.hint}")
        return chosen

    def _add_to_stream(self, row: Row, mapping: Mapping) -> None:
        """A message with no id is of the call before it or, at the file's start, of the first."""
        id = mapped_id(mapping, row.cells, self._context.file)
        first, latest = self._ids.get(mapping.name, (None, None))
        first, latest = id if first is None else first, latest if id is None else id
        self._streams[mapping.name], self._ids[mapping.name] = mapping, (first, latest)
        key = f"{mapping.name}\n{'' if latest == first else latest}"
        self._events.add(key, (row.place, row.cells))

    def _stream_call(self, mapping: Mapping, events: Iterable[Object]) -> Call:
        if len(messages := list(islice(events, MOST_LINES + 1))) > MOST_LINES:
            raise InputError(f"the call is over the limit of {MOST_LINES:,} messages")
        return mapped_call(mapping, messages, self._context)

    def _streamed(self) -> Iterator[Reading]:
        for key, stored in self._events.groups():
            name, _, id = key.partition("\n")
            where, first = next(stored)
            events = chain([first], (event for _, event in stored))
            if mapping := self._streams.get(name):
                yield where, name, partial(self._stream_call, mapping, events)
            else:
                yield where, name, partial(amazon_events.read_all, events, id)
