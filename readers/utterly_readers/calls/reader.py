"""The one way in for files of calls. Each format is a module of `formats`."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import Any

from utterly_readers.calls.columns import CallColumns
from utterly_readers.calls.formats import (
    abcd,
    amazon_events,
    assemblyai,
    assemblyai_events,
    azure,
    call_analytics,
    ccai,
    contact_lens,
    deepgram,
    native,
    transcribe,
    vcon,
    whisperx,
)
from utterly_readers.calls.formats.captions import caption_utterances
from utterly_readers.calls.formats.plain_text import typed_utterances, unnamed_utterances
from utterly_readers.calls.labels import LabelTable
from utterly_readers.calls.segments import call_of
from utterly_readers.calls.speakers import Speakers
from utterly_readers.calls.table_calls import TableCalls
from utterly_readers.containers.delimited import is_a_table
from utterly_readers.containers.json_objects import unwrapped
from utterly_readers.containers.recognition import layout_of
from utterly_readers.containers.rows import ROW_FORMATS, rows_of
from utterly_readers.containers.table import Row
from utterly_readers.files import Source, format_suffix, place
from utterly_readers.reader import Found, Note, Reader
from utterly_readers.spool import Spool
from utterly_runtime.calls.records import Call
from utterly_runtime.errors import InputError

# In the order in which they are tried. An object is a whole call, or one of a call's events.
DOCUMENTS: dict[str, ModuleType] = {
    "call-analytics": call_analytics,
    "contact-lens": contact_lens,
    "transcribe": transcribe,
    "deepgram": deepgram,
    "azure": azure,
    "assemblyai": assemblyai,
    "vcon": vcon,
    "ccai": ccai,
    "whisperx": whisperx,
    "abcd": abcd,
}
EVENTS: dict[str, ModuleType] = {"amazon-live": amazon_events, "assemblyai-live": assemblyai_events}
CALL_FORMATS = (*ROW_FORMATS, *DOCUMENTS, *EVENTS, "webvtt", "srt", "text")
PAGES = ("calls", "conversations", "transcripts", "data")

_NESTED = ("jsonl", "json", "parquet")
_NO_FORMAT = "no known format of transcript: name its format with --format"

_Reading = tuple[str, str, Callable[[], Call]]  # a place, a format and the way to the call there


@dataclass(frozen=True)
class CallOptions:
    format: str | None = None
    sheet: str | None = None
    columns: CallColumns = CallColumns()  # noqa: RUF009
    roles: str | None = None  # as --roles takes it
    labels: Path | None = None


class CallReader(Reader[Call]):
    noun = "calls"

    def __init__(
        self,
        options: CallOptions | None = None,
        note: Note | None = None,
        model_roles: Collection[str] = (),
    ) -> None:
        super().__init__(note)
        self._options = options = options or CallOptions()
        self._columns = options.columns
        self._speakers = Speakers(options.roles, self.notes, model_roles)
        self._labels = None
        if options.labels:
            self._labels = LabelTable(options.labels, options.columns, self.notes)
            self._columns = replace(options.columns, label=None, call_label=None)
        self._known = self._columns.known

    def finish(self) -> None:
        if self._labels:
            self._labels.finish(self.notes)

    def _read(self, source: Source, name: str | None) -> Iterator[Found[Call] | InputError]:
        for number, reading in enumerate(self._readings(source), 1):
            if isinstance(reading, InputError):
                yield reading
                continue
            where, format, read = reading
            try:
                call = self._speakers.assign(read())
                if call.id is None and name is not None:
                    call = replace(call, id=name if number == 1 else f"{name}#{number}")
                if self._labels:
                    call = self._labels.label(call, _names(source, name) if number == 1 else ())
            except InputError as error:
                yield error if str(error).startswith(where) else type(error)(f"{where}: {error}")
            else:
                self.formats[format] += 1
                yield Found(where, call)

    def _readings(self, source: Source) -> Iterable[_Reading | InputError]:
        format = self._options.format or layout_of(source)
        format = format or ("csv" if is_a_table(source, self._known) else "text")
        where, is_mapped = place(source.path), self._speakers.is_mapped
        if format in ("eml", "mbox"):
            raise source.error("e-mail is read as tickets, by `utterly route`")
        if format in ("webvtt", "srt"):
            return [(where, format, lambda: call_of(caption_utterances(source, is_mapped)))]
        if format == "text":
            return [(where, format, partial(self._typed, source))] if source.head.strip() else []
        layout = format if format in ROW_FORMATS else "json"
        rows = rows_of(source, layout, self._known, self.notes, self._options.sheet)
        return self._from_rows(rows, source, format)

    def _typed(self, source: Source) -> Call:
        lines = list(source.lines_of_one_record())
        titles = "the lines above the first speaker are taken as titles"
        on_titles = partial(self.notes.say, titles, place(source.path))
        said = typed_utterances(lines, self._speakers.is_mapped, on_titles)
        if not (said or self._options.format or format_suffix(source.path) == ".txt"):
            raise InputError(_NO_FORMAT)
        return call_of(said or unnamed_utterances(lines))

    def _from_rows(
        self, objects: Iterable[Row | InputError], source: Source, format: str
    ) -> Iterator[_Reading | InputError]:
        """Whole calls as they come. Rows and events wait for the file's end, as they may mix."""
        with closing(Spool()) as rows, closing(Spool()) as events:
            table = TableCalls(self._columns, self.notes, rows)
            for row in chain.from_iterable(map(_unwrapped, objects)):
                if isinstance(row, InputError):
                    yield row
                elif (name := _vendor(row, format)) in DOCUMENTS:
                    yield row.place, name, partial(DOCUMENTS[name].read, row.cells)
                elif name in EVENTS:
                    events.add(f"{name} {EVENTS[name].call_id(row.cells)}", (row.place, row.cells))
                elif format in _NESTED and native.recognises(row.cells):
                    yield row.place, format, partial(native.read, row.cells, self._columns)
                elif error := self._add_row(table, row):
                    yield error
            tabled = ((where, format, read) for where, read in table.calls())
            for done, reading in enumerate(chain(_events(events), tabled)):
                source.share_done = done / (rows.keys + events.keys)
                yield reading

    def _add_row(self, table: TableCalls, row: Row) -> InputError | None:
        try:
            chosen = self._columns.choose(tuple(row.cells))
        except InputError as error:
            if row.under_header:
                raise InputError(f"{row.place}: {error}") from None
            return InputError(f"{row.place}: not a call of a known format, and {error}")
        try:
            table.add(row, chosen)
        except InputError as error:
            return InputError(f"{row.place}: {error}")
        return None


def read_calls(path: Path, on_skip: Note | None = None) -> Iterator[Call]:
    """A file's or a folder's calls. An empty call is an error, or is reported to `on_skip`."""
    return CallReader(note=on_skip).records([path])


def vendor_of(document: dict[str, Any]) -> str | None:
    formats = chain(DOCUMENTS.items(), EVENTS.items())
    return next((name for name, module in formats if module.recognises(document)), None)


def _vendor(row: Row, format: str) -> str:
    return (format in _NESTED and vendor_of(row.cells)) or format


def _unwrapped(row: Row | InputError) -> Iterable[Row | InputError]:
    return [row] if isinstance(row, InputError) else unwrapped(row, PAGES)


def _events(events: Spool) -> Iterator[_Reading]:
    for key, stored in events.groups():
        format, _, id = key.partition(" ")
        where, first = next(stored)
        own = chain([first], (event for _, event in stored))
        yield where, format, partial(EVENTS[format].read_all, own, id)


def _names(source: Source, name: str | None) -> list[str | None]:
    """What else a table of labels may call the call in a file."""
    return [name, source.path.name, name and Path(name).name, str(source.path)]
