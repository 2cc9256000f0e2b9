"""The one way in for files of calls. A JSON format is a mapping, or a module of `formats`."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from utterly_readers.calls.columns import CallColumns
from utterly_readers.calls.fields import with_start_date
from utterly_readers.calls.formats.captions import caption_utterances
from utterly_readers.calls.formats.plain_text import typed_utterances, unnamed_utterances
from utterly_readers.calls.labels import LabelTable
from utterly_readers.calls.mapped import Context
from utterly_readers.calls.objects import ObjectCalls, Reading
from utterly_readers.calls.segments import call_of
from utterly_readers.calls.speakers import Speakers
from utterly_readers.calls.vendors import MODULES
from utterly_readers.containers.answers import are_answers
from utterly_readers.containers.delimited import is_a_table
from utterly_readers.containers.recognition import layout_of
from utterly_readers.containers.rows import ROW_FORMATS, rows_of
from utterly_readers.files import Source, format_suffix, place
from utterly_readers.mappings.mapping import Mapping, built_in
from utterly_readers.reader import Found, Note, Reader
from utterly_runtime.calls.records import Call
from utterly_runtime.errors import InputError

_MAPPINGS = built_in("calls")
_TAKE_COLUMNS = {*ROW_FORMATS, *(name for name, own in _MAPPINGS.items() if not own.utterances)}
CALL_FORMATS = (*ROW_FORMATS, *sorted([*_MAPPINGS, *MODULES]), "webvtt", "srt", "text")

_NO_FORMAT = "no known format of transcript: name its format with --format"


@dataclass(frozen=True)
class CallOptions:
    format: str | None = None
    sheet: str | None = None
    columns: CallColumns = CallColumns()  # noqa: RUF009
    roles: str | None = None  # as --roles takes it
    labels: Path | None = None
    mapping: Mapping | None = None
    encoding: str = "utf-8"
    column_flags: tuple[str, ...] = ()  # those given that only some formats can use


class CallReader(Reader[Call]):
    noun = "calls"

    def __init__(
        self,
        options: CallOptions | None = None,
        note: Note | None = None,
        model_roles: Collection[str] = (),
    ) -> None:
        self._options = options = options or CallOptions()
        super().__init__(note, options.encoding)
        self._columns = options.columns
        self._speakers = Speakers(options.roles, self.notes, model_roles)
        self._labels = None
        if options.labels:
            self._labels = LabelTable(options.labels, options.columns, self.notes, options.encoding)
            self._columns = replace(options.columns, label=None, call_label=None)
        self._known = self._columns.known

    def finish(self) -> None:
        if self._labels:
            self._labels.finish(self.notes)

    def _read(self, source: Source, name: str | None) -> Iterator[Found[Call] | InputError]:
        mapping = self._options.mapping
        for number, reading in enumerate(self._readings(source), 1):
            if isinstance(reading, InputError):
                yield reading
                continue
            where, format, read = reading
            if format not in _TAKE_COLUMNS and (not mapping or mapping.utterances):
                self._refuse_in_a_pipe(self._options.column_flags, source, format)
            try:
                call = self._speakers.assign(read())
                if call.id is None and name is not None:
                    call = replace(call, id=name if number == 1 else f"{name}#{number}")
                call = with_start_date(call)
                if self._labels:
                    call = self._labels.label(call, _names(source, name) if number == 1 else ())
            except InputError as error:
                yield error if str(error).startswith(where) else type(error)(f"{where}: {error}")
            else:
                self.formats[format] += 1
                yield Found(where, call)

    def _readings(self, source: Source) -> Iterator[Reading | InputError]:
        options, where, is_mapped = self._options, place(source.path), self._speakers.is_mapped
        format = options.format or layout_of(source)
        format = format or ("csv" if is_a_table(source, self._known) else "text")
        if format in ("eml", "mbox"):
            raise source.error("e-mail is read as tickets, by `utterly route`")
        if format in ("webvtt", "srt"):
            yield where, format, lambda: call_of(caption_utterances(source, is_mapped))
        elif format != "text":
            layout = format if format in ROW_FORMATS else "json"
            rows = rows_of(source, layout, self._known, self.notes, options.sheet)
            is_ours, rows = are_answers(rows)
            context = Context(source.path.name, partial(self.notes.say, where=where), is_mapped)
            mapping = None if is_ours else options.mapping or _MAPPINGS.get(format)
            columns = CallColumns() if is_ours else self._columns
            calls = ObjectCalls(format, mapping, columns, self.notes, context)
            yield from calls.readings(rows, source)
            self._is_passed_over = calls.is_passed_over
        elif source.head.strip():
            yield where, format, partial(self._typed, source)

    def _typed(self, source: Source) -> Call:
        lines = list(source.lines_of_one_record())
        titles = "the lines above the first speaker are taken as titles"
        on_titles = partial(self.notes.say, titles, place(source.path))
        said = typed_utterances(lines, self._speakers.is_mapped, on_titles)
        if not (said or self._options.format or format_suffix(source.path) == ".txt"):
            raise InputError(_NO_FORMAT)
        return call_of(said or unnamed_utterances(lines))


def read_calls(path: Path, on_skip: Note | None = None) -> Iterator[Call]:
    """A file's or a folder's calls. An empty call is an error, or is reported to `on_skip`."""
    return CallReader(note=on_skip).records([path])


def _names(source: Source, name: str | None) -> list[str | None]:
    """What else a table of labels may call the call in a file."""
    return [name, source.path.name, name and Path(name).name, str(source.path)]
