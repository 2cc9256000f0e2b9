"""The flags that say how to read the input, which every command that reads files shares."""

import argparse
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TypeVar

from utterly.terminal import note
from utterly_readers.calls.columns import CallColumns
from utterly_readers.calls.reader import CALL_FORMATS, CallOptions, CallReader
from utterly_readers.containers.recognition import may_have_sheets
from utterly_readers.reader import Reader
from utterly_readers.tickets.columns import Columns
from utterly_readers.tickets.reader import TICKET_FORMATS, TicketOptions, TicketReader
from utterly_runtime.bundle import Kind
from utterly_runtime.errors import InputError
from utterly_runtime.tickets.settings import TicketSettings

Record = TypeVar("Record")

FILES_HELP = "files, gzipped or not, or folders; - is standard input"
FORMATS: dict[Kind, Sequence[str]] = {"calls": CALL_FORMATS, "tickets": TICKET_FORMATS}

_ONLY_FOR: dict[Kind, Sequence[str]] = {
    "calls": ("roles", "speaker_column", "time_column", "call_label_column"),
    "tickets": ("features",),
}


def add_input_arguments(parser: argparse.ArgumentParser, *kinds: Kind, labelled: bool) -> None:
    add = parser.add_argument_group(
        "input", "Formats and usual column names are recognised; these flags name others."
    ).add_argument
    formats = list(dict.fromkeys(format for kind in kinds for format in FORMATS[kind]))
    add("--format", choices=formats, metavar="F", help=", ".join(formats))
    add("--sheet", metavar="NAME", help="of an xlsx workbook")
    add("--id-column", action="append", metavar="C", help="repeat it for an id in several columns")
    repeat = "for tickets, repeat it: a subject, then a body" if "tickets" in kinds else None
    add("--text-column", action="append", metavar="C", help=repeat)
    if "calls" in kinds:
        add("--speaker-column", metavar="C")
        add("--time-column", metavar="C", help="when each utterance starts")
        add("--roles", metavar="MAP", help="as in spk_0=agent,spk_1=customer; * is everyone else")
    if "tickets" in kinds:
        add("--features", type=Path, metavar="FILE", help="a table of features, by ticket id")
    if labelled:
        add("--labels", type=Path, metavar="FILE", help="a table of labels, by id")
        add("--label-column", metavar="C", help="of each ticket or utterance")
    if labelled and "calls" in kinds:
        add("--call-label-column", metavar="C", help="of each call")


def refuse_other_flags(args: argparse.Namespace, kind: Kind) -> None:
    """For a command that takes either kind."""
    others = (name for other, names in _ONLY_FOR.items() if other != kind for name in names)
    for name in others:
        if getattr(args, name, None):
            raise InputError(f"--{name.replace('_', '-')} has no use with {kind}: leave it out")
    if args.format and args.format not in FORMATS[kind]:
        raise InputError(f"--format {args.format} is not a format of {kind}")


def call_reader(args: argparse.Namespace, model_roles: Collection[str] = ()) -> CallReader:
    """`model_roles` are the speakers that the model knows, where it is at hand."""
    text, *more = args.text_column or [None]
    if more:
        raise InputError("an utterance has one text: give --text-column once")
    columns = CallColumns(
        tuple(args.id_column or ()),
        text,
        args.speaker_column,
        args.time_column,
        getattr(args, "label_column", None),
        getattr(args, "call_label_column", None),
    )
    options = CallOptions(
        args.format, _sheet(args), columns, args.roles, getattr(args, "labels", None)
    )
    return CallReader(options, note, model_roles)


def ticket_reader(
    args: argparse.Namespace,
    model: TicketSettings | None = None,
    *,
    needs_text: bool = True,
    needs_label: bool = True,
) -> TicketReader:
    """`model` is the one that will read the tickets, where it is at hand."""
    columns = Columns(
        text=tuple(args.text_column or ()),
        label=getattr(args, "label_column", None),
        labelled="label_column" in args,
        needs_label=needs_label,
        needs_text=needs_text and (model is None or model.architecture.embedding > 0),
        model=model,
        ids=tuple(args.id_column or ()),
    )
    labels = getattr(args, "labels", None)
    return TicketReader(
        TicketOptions(args.format, _sheet(args), columns, args.features, labels), note
    )


def _sheet(args: argparse.Namespace) -> str | None:
    """Checked before anything is read, against all the calls or tickets that a command reads."""
    sheet: str | None = args.sheet
    splits = filter(None, (getattr(args, name, None) for name in ("valid", "baseline")))
    paths = [*getattr(args, "files", ()), *getattr(args, "train", ()), *splits]
    if sheet is not None and not may_have_sheets(paths):
        raise InputError(
            "--sheet has no use, as no calls or tickets are in a workbook: leave it out"
        )
    return sheet


def read_splits(reader: Reader[Record], *splits: Sequence[Path]) -> list[list[Record]]:
    """All the records of each split."""
    records = [list(reader.records(paths)) for paths in splits]
    reader.finish()
    return records


def input_paths(args: argparse.Namespace) -> list[Path]:
    """All that a command reads, which its output must not replace."""
    tables = (getattr(args, name, None) for name in ("labels", "features", "articles"))
    models = args.model if isinstance(args.model, list) else [args.model]
    bundled = (file for model in models if model for file in model.glob("*"))
    return [*args.files, *filter(None, tables), *bundled]
