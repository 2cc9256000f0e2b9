"""`utterly discover`: finds the reasons for contact in records with no labels."""

import argparse
from pathlib import Path
from typing import get_args

import utterly
from utterly.cli.arguments import at_least
from utterly.cli.input_arguments import FILES_HELP, add_input_arguments, reading_from
from utterly.cli.teacher_arguments import add_teacher_arguments, teacher_from
from utterly.discovery.topics import assignment_lines
from utterly.output import check_output, open_output
from utterly.terminal import console, plain, table
from utterly_runtime.bundle import Kind


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help=FILES_HELP)
    add(
        "-o",
        "--output",
        type=Path,
        metavar="OUT",
        help="the topics as .csv or .xlsx, for train --describe; or each record's topic as .jsonl",
    )
    add("--json", action="store_true", help="print each record's id and topic, not a table")
    add("--topics", type=at_least(1), metavar="N", help="default: as many as the records show")
    add("--model", metavar="BUNDLE", help="look only at what this model finds unfamiliar")
    add("--kind", choices=get_args(Kind), help="default: recognised from the first file")
    add("--overwrite", action="store_true", help="replace OUT if it exists")
    add_teacher_arguments(parser)
    add_input_arguments(parser, "calls", "tickets", labelled=False)


def run(args: argparse.Namespace) -> int:
    check_output(None, args.files)
    found = utterly.discover(
        args.files,
        args.output,
        topics=args.topics,
        model=None if args.model is None else utterly.load(args.model),
        kind=args.kind,
        options=teacher_from(args),
        overwrite=args.overwrite,
        reading=reading_from(args),
    )
    if args.json:
        with open_output(None, args.files) as output:
            output.write(assignment_lines(found))
    elif found.topics:
        shown = table("Topic", "Example", numbers=("Records", "Share"))
        for topic in found.topics:
            numbers = f"{topic.records:,}", f"{topic.share:.1%}"
            shown.add_row(plain(topic.label), plain(topic.examples[0]), *numbers)
        console().print(shown)
    return 0
