"""From files, or from records in memory, to calls and tickets."""

import codecs
import io
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, get_args

from utterly.fetching import open_bundle
from utterly.loading import AnyPath
from utterly.options import check_choice, flag, names_in, refuse
from utterly.starters import starter
from utterly.terminal import note
from utterly_readers.calls.columns import CallColumns
from utterly_readers.calls.live_events import LiveReader
from utterly_readers.calls.reader import CALL_FORMATS, CallOptions, CallReader
from utterly_readers.calls.times import UNITS
from utterly_readers.containers.in_memory import source_of
from utterly_readers.containers.rows import ROW_FORMATS
from utterly_readers.files import STDIN, place
from utterly_readers.folders import File, walk
from utterly_readers.kinds import Survey, survey
from utterly_readers.mappings import mapping as mappings
from utterly_readers.reader import Reader
from utterly_readers.tickets.columns import Columns, TrainedColumns
from utterly_readers.tickets.reader import TICKET_FORMATS, TicketOptions, TicketReader
from utterly_runtime.bundle import Bundle, Kind
from utterly_runtime.calls.records import Call, CallLike, as_call
from utterly_runtime.errors import InputError
from utterly_runtime.tickets.records import Ticket, TicketLike, as_ticket
from utterly_runtime.tickets.settings import TicketSettings

Record = TypeVar("Record")
Files = AnyPath | Iterable[AnyPath]  # files or folders; "-" is standard input
Data = Files | Iterable[CallLike] | Iterable[TicketLike]

FORMATS: dict[Kind, Sequence[str]] = {"calls": CALL_FORMATS, "tickets": TICKET_FORMATS}

_ONLY_FOR: dict[Kind, Sequence[str]] = {
    "calls": (
        "roles",
        "speaker_column",
        "time_column",
        "time_unit",
        "one_call",
        "call_label_column",
    ),
    "tickets": ("features", "keep_column"),
}
_LIVE = (
    "mapping",
    "roles",
    "time_unit",
    *(f"{n}_column" for n in ("id", "text", "speaker", "time")),
)
_IDLE = {
    "sheet": "no calls or tickets are in a workbook",
    "encoding": "no file is text",
    "mapping": "no file holds rows or JSON",
    "columns": "no file is read by the names of its columns",
    "one_call": "no file is a table",
}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read files whose format, columns or speakers are not recognised by themselves."""

    format: str | None = None
    mapping: AnyPath | None = None  # a TOML file that says where things are in JSON
    encoding: str | None = None  # of the text files; UTF-8 by default
    sheet: str | None = None  # of an xlsx workbook
    id_column: str | Sequence[str] = ()
    text_column: str | Sequence[str] = ()  # for tickets, a subject and then a body
    speaker_column: str | None = None
    time_column: str | None = None
    time_unit: str | None = None  # of the numbers in that column: s, ms, us or ticks
    one_call: bool = False  # each table is one call
    roles: str | None = None  # as in "spk_0=agent,spk_1=customer"
    features: AnyPath | None = None  # a table of features, by ticket id
    labels: AnyPath | None = None  # a table of labels, by id
    label_column: str | None = None  # of each ticket or utterance
    call_label_column: str | None = None
    keep_column: str | Sequence[str] = ()  # of tickets, for their results, even if it is personal

    def __post_init__(self) -> None:
        if not isinstance(self.roles, str | None):
            raise InputError("--roles is one string, as in spk_0=agent,spk_1=customer")
        if self.time_unit is not None:
            check_choice("time unit", self.time_unit, UNITS)
        if self.one_call:
            refuse("does not go with --one-call", id_column=self.id_column)
        if self.mapping and self.format and self.format not in ROW_FORMATS:
            raise InputError(f"--mapping does not go with --format {self.format}")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding {self.encoding} is no encoding that Python knows"
            ) from None

    @property
    def tables(self) -> list[Path]:
        """The other files that the records depend on."""
        return [Path(table) for table in (self.labels, self.features, self.mapping) if table]

    @cached_property
    def _mapping(self) -> mappings.Mapping | None:
        return None if self.mapping is None else mappings.load_mapping(Path(self.mapping))

    @property
    def _codec(self) -> str:
        return codecs.lookup(self.encoding or "utf-8").name

    @property
    def _column_flags(self) -> tuple[str, ...]:
        """Those that only the input itself can use, as against a table that goes with it."""
        names = ["text_column", "speaker_column", "time_column", "time_unit"]
        if not (self.labels or self.features):
            names += ["id_column", "label_column", "call_label_column"]
        return tuple(flag(name) for name in names if getattr(self, name))

    def check_kind(self, kind: Kind) -> None:
        others = (name for other, names in _ONLY_FOR.items() if other != kind for name in names)
        refuse(f"has no use with {kind}: leave it out", **{n: getattr(self, n) for n in others})
        if self.format and self.format not in FORMATS[kind]:
            raise InputError(f"--format {self.format} is not a format of {kind}")
        if self._mapping and not self._mapping.is_for(kind):
            raise InputError(f"--mapping {self.mapping} is not a mapping of {kind}")

    def check_files(self, paths: Sequence[Path], kind: Kind | None = None) -> None:
        """`paths` are all the calls or tickets that one job reads. A flag needs one to use it."""
        if not paths:
            given = {field.name: getattr(self, field.name) for field in fields(self)}
            refuse("says how to read a FILE: name one, or leave it out", **given)
        idle = {use: flag(use) for use in _IDLE if getattr(self, use, None)}
        if self._column_flags:
            idle["columns"] = self._column_flags[0]
        if self.labels or self.features:
            idle.pop("encoding", None)
        for file in walk(paths) if idle else ():
            if not (isinstance(file, File) and (found := self.survey(file.path, kind))):
                return  # the reader reports a fault, and the flags that a pipe does not use
            if not (idle := {use: own for use, own in idle.items() if use not in found.uses}):
                return
        for use, own in idle.items():
            raise InputError(f"{own} has no use, as {_IDLE[use]}: leave it out")

    def survey(self, path: Path, kind: Kind | None) -> Survey | None:
        """None for a file that is damaged, or can be read only once."""
        if path == STDIN or not path.is_file():
            return None
        named = (self.speaker_column, self.time_column, self.label_column, self.call_label_column)
        names = [*names_in(self.id_column), *names_in(self.text_column), *filter(None, named)]
        return survey(path, kind, self.format, self._mapping, self.sheet, self._codec, names)

    @property
    def _call_columns(self) -> CallColumns:
        text, *more = names_in(self.text_column) or [None]
        if more:
            raise InputError("an utterance has one text: give --text-column once")
        return CallColumns(
            names_in(self.id_column),
            text,
            self.speaker_column,
            self.time_column,
            self.label_column,
            self.call_label_column,
            self.time_unit,
            self.one_call,
        )

    def live_reader(self, model_roles: Collection[str] = ()) -> LiveReader:
        idle = {own.name: getattr(self, own.name) for own in fields(self)}
        refuse("has no use with a stream", **{n: v for n, v in idle.items() if n not in _LIVE})
        if self._mapping and not self._mapping.stream:
            raise InputError(f"--mapping {self.mapping} is no stream's: it needs `stream = true`")
        return LiveReader(self._call_columns, self.roles, self._mapping, note, model_roles)

    def call_reader(self, model_roles: Collection[str] = ()) -> CallReader:
        """`model_roles` are the speakers that the model knows, where it is at hand."""
        options = CallOptions(
            self.format,
            self.sheet,
            self._call_columns,
            self.roles,
            path_if_given(self.labels),
            self._mapping,
            self._codec,
            self._column_flags,
        )
        return CallReader(options, note, model_roles)

    def ticket_reader(
        self,
        model: TicketSettings | None = None,
        *,
        labelled: bool,
        needs_text: bool = True,
        needs_label: bool = True,
    ) -> TicketReader:
        """`model` is the one that will read the tickets, where it is at hand."""
        trained = TrainedColumns()
        if model:
            trained = TrainedColumns(model.text_columns, model.label_column, model.features.names)
        columns = Columns(
            text=names_in(self.text_column),
            label=self.label_column,
            labelled=labelled,
            needs_label=needs_label,
            needs_text=needs_text and (model is None or model.architecture.embedding > 0),
            trained=trained,
            ids=names_in(self.id_column),
            kept=names_in(self.keep_column),
        )
        options = TicketOptions(
            self.format,
            self.sheet,
            columns,
            path_if_given(self.features),
            path_if_given(self.labels),
            self._mapping,
            self._codec,
            self._column_flags,
        )
        return TicketReader(options, note)


def read_calls(data: Data, reading: ReadOptions | None = None) -> list[Call]:
    """All the calls in some files, folders or dicts, with their labels where they have any."""
    split = Split.of(data)
    return read_splits(checked(reading, "calls", split).call_reader(), as_call, split)[0]


def read_tickets(data: Data, reading: ReadOptions | None = None) -> list[Ticket]:
    """All the tickets in some files, folders or dicts.

    A ticket's label is in the column `label`, or where `reading` says. Other columns are features.
    """
    split = Split.of(data)
    reading = checked(reading, "tickets", split)
    reader = reading.ticket_reader(labelled=bool(reading.labels or reading.label_column))
    return read_splits(reader, as_ticket, split)[0]


def paths_in(files: Files) -> list[Path]:
    return list(map(Path, _listed(files)))


def _listed(files: Files) -> list[AnyPath]:
    given = list(files) if isinstance(files, Iterable) and not isinstance(files, str) else [files]
    if not given or not all(isinstance(path, str | os.PathLike) for path in given):
        raise InputError("this takes a path or a list of paths, and not records or a model")
    return given


def path_if_given(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)


def bundles_in(folders: Files | None) -> list[Bundle]:
    """None stands for the starter models."""
    sources = map(starter, get_args(Kind)) if folders is None else _listed(folders)
    return list(map(open_bundle, sources))


@dataclass(frozen=True)
class Split:
    """Data as a user gave it: files to read, dicts to read as a file's rows are, or records."""

    paths: Sequence[Path] = ()
    rows: Sequence[Mapping[str, Any]] = ()
    records: Sequence[Call | Ticket] = ()

    @classmethod
    def of(cls, data: Data) -> "Split":
        if isinstance(data, str | os.PathLike):
            return cls([Path(data)])
        if isinstance(data, Mapping) or not isinstance(data, Iterable) or hasattr(data, "columns"):
            raise InputError("give a list of records, as from a data frame's to_dict('records')")
        if not (items := list[Any](data)):
            raise InputError("the list of records is empty")
        if all(isinstance(item, str | os.PathLike) for item in items):
            return cls(paths_in(items))
        if all(isinstance(item, Mapping) for item in items):
            return cls(rows=items)
        if all(isinstance(item, Call | Ticket) for item in items):
            return cls(records=items)
        raise InputError("a list of data holds only paths, only dicts, or only records")

    @classmethod
    def if_given(cls, data: Data | None) -> "Split":
        return cls() if data is None else cls.of(data)

    def __bool__(self) -> bool:
        return bool(self.paths or self.rows or self.records)

    @property
    def place(self) -> str:
        return place(self.paths[0]) if self.paths else "the data"

    def read(self, reader: Reader[Record], as_record: Callable[[Any], Record]) -> Iterable[Record]:
        if self.paths:
            return reader.records(self.paths)
        if self.rows:
            return reader.records_in(source_of(self.rows))
        return map(as_record, self.records)


def checked(reading: ReadOptions | None, kind: Kind, *splits: Split) -> ReadOptions:
    if not isinstance(reading := reading or ReadOptions(), ReadOptions):
        raise InputError("`reading` is a utterly.ReadOptions")
    reading.check_kind(kind)
    if any(split.rows for split in splits) and not any(split.paths for split in splits):
        refuse(
            "has no use with dicts: leave it out", sheet=reading.sheet, encoding=reading.encoding
        )
    else:
        reading.check_files([path for split in splits for path in split.paths], kind)
    return reading


def read_splits(
    reader: Reader[Record], as_record: Callable[[Any], Record], *splits: Split
) -> list[list[Record]]:
    """All the records of each split."""
    records = [list(split.read(reader, as_record)) for split in splits]
    reader.finish()
    return records


def as_labelled_call(call: CallLike) -> Call:
    record = as_call(call)
    given: list[Any] = [record.labels, *(said.labels for said in record.utterances)]
    if any(isinstance(own, str) for own in given):  # each letter would be taken for a label
        raise InputError("labels are a list, even where there is one: put the label in a list")
    if not all(isinstance(label, str) for own in given for label in own or ()):
        raise InputError("the labels of a Call or an Utterance are strings")
    return record


def as_labelled_ticket(ticket: TicketLike) -> Ticket:
    if (record := as_ticket(ticket)).label in (None, ""):
        raise record.error("a ticket has no label: give it one, or remove it")
    return record
