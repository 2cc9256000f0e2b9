"""`utterly check`: shows what is understood of some files, before anyone trains on them."""

import argparse
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any, get_args

from utterly.archives.progress import progress_bar
from utterly.archives.tally import Tally
from utterly.checking.calls import CallSummary
from utterly.checking.display import show_duplicates, show_summary
from utterly.checking.summary import Summary
from utterly.checking.tickets import TicketSummary
from utterly.input_arguments import (
    FILES_HELP,
    FORMATS,
    add_input_arguments,
    call_reader,
    refuse_other_flags,
    ticket_reader,
)
from utterly.output import open_output
from utterly.terminal import console, json_line, note
from utterly_readers.files import STDIN, place
from utterly_readers.folders import check_paths, walk
from utterly_readers.kinds import kind_of
from utterly_readers.reader import Notes, Reader
from utterly_runtime.bundle import Kind
from utterly_runtime.errors import InputError

_MOST_COMPARED = 50  # paths; more are a shell's glob, not splits


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help=f"{FILES_HELP}; each is one split")
    add("--kind", choices=get_args(Kind), help="default: recognised from each file")
    add("--json", action="store_true", help="write JSON, not tables")
    add_input_arguments(parser, "calls", "tickets", labelled=True)


def run(args: argparse.Namespace) -> int:
    check_paths(args.files)
    if args.kind:
        refuse_other_flags(args, args.kind)
    tally = Tally("records")
    summaries = _summarise(args, tally)
    inputs = [
        {"path": place(path), "kind": kind, **summary.to_dict()}
        for path, kind, summary in summaries
    ]
    for *_, summary in summaries:
        for fault in summary.faults:
            tally.skip(fault)
    pairs = _duplicates(summaries)
    with open_output(None, ()) as output:
        if args.json:
            print(json_line({"inputs": inputs, "duplicates": pairs, "bad": tally.skipped}))
        elif inputs:
            console(output).print(
                *map(show_summary, inputs), *[show_duplicates(pairs)] * bool(pairs)
            )
    return tally.finish()


def _summarise(args: argparse.Namespace, tally: Tally) -> list[tuple[Path, Kind, Summary]]:
    @cache
    def reader_of(kind: Kind) -> Reader[Any]:
        return call_reader(args) if kind == "calls" else ticket_reader(args, needs_label=False)

    summaries, notes = [], Notes(note)
    for path in args.files:
        own: dict[Kind, Summary] = {"calls": CallSummary(), "tickets": TicketSummary()}
        with progress_bar(tally):
            for file in tally.good(walk([path], notes.pass_over)):
                reader = reader_of(kind := _kind(args, file.path))
                reader.formats = own[kind].formats
                for found in tally.good(reader.read_file(file)):
                    own[kind].add(found)
                    tally.labelled += 1
        summaries += [(path, kind, summary) for kind, summary in own.items() if summary.count]
    kinds = sorted({kind for _, kind, _ in summaries})
    if len(kinds) == 1:
        refuse_other_flags(args, kinds[0])
    for kind in kinds:
        reader_of(kind).finish()
    return summaries


def _duplicates(summaries: list[tuple[Path, Kind, Summary]]) -> list[dict[str, Any]]:
    if len(summaries) > _MOST_COMPARED:
        note(f"To find duplicates, give up to {_MOST_COMPARED} paths: a folder for each split")
        return []
    return [
        {"between": (place(path), place(other_path)), **summary.shared_with(other)}
        for (path, kind, summary), (other_path, other_kind, other) in combinations(summaries, 2)
        if kind == other_kind
    ]


def _kind(args: argparse.Namespace, path: Path) -> Kind:
    kinds = [kind for kind, formats in FORMATS.items() if args.format in formats]
    if args.kind or len(kinds) == 1:
        return args.kind or kinds[0]
    if args.features or args.speaker_column or args.roles or args.call_label_column:
        return "tickets" if args.features else "calls"
    if path == STDIN or not path.is_file():
        raise InputError(f"{place(path)} can be read only once: say what it holds with --kind")
    return kind_of(path, args.sheet)
