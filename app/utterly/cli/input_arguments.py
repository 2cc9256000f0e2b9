"""The flags that say how to read the input, which every command that reads files shares."""

import argparse
from collections.abc import Collection
from pathlib import Path

from utterly.cli.arguments import options_from
from utterly.reading import FORMATS, ReadOptions
from utterly_readers.calls.times import UNITS
from utterly_runtime.bundle import Kind

FILES_HELP = "files, gzipped or not, or folders; - is standard input"


def add_input_arguments(parser: argparse.ArgumentParser, *kinds: Kind, labelled: bool) -> None:
    add = _add_name_arguments(parser, kinds).add_argument
    formats = list(dict.fromkeys(format for kind in kinds for format in FORMATS[kind]))
    add("--format", choices=formats, metavar="F", help=", ".join(formats))
    add("--encoding", metavar="NAME", help="of the text files, such as cp1252; default: utf-8")
    add("--sheet", metavar="NAME", help="of an xlsx workbook")
    if "calls" in kinds:
        add("--one-call", action="store_true", help="each table is one call")
    if "tickets" in kinds:
        add("--features", type=Path, metavar="FILE", help="a table of features, by ticket id")
    if labelled:
        add("--labels", type=Path, metavar="FILE", help="a table of labels, by id")
        add("--label-column", metavar="C", help="of each ticket or utterance")
    if labelled and "calls" in kinds:
        add("--call-label-column", metavar="C", help="of each call")


def add_event_arguments(parser: argparse.ArgumentParser) -> None:
    _add_name_arguments(parser, ["calls"])


def _add_name_arguments(
    parser: argparse.ArgumentParser, kinds: Collection[Kind]
) -> argparse._ArgumentGroup:
    group = parser.add_argument_group(
        "input",
        "Formats and usual columns are recognised; these flags name others, as fields.summary.",
    )
    add = group.add_argument
    add("--mapping", type=Path, metavar="FILE", help="says where things are in other JSON")
    add("--id-column", action="append", metavar="C", help="repeat it for an id in several columns")
    repeat = "for tickets, repeat it: a subject, then a body" if "tickets" in kinds else None
    add("--text-column", action="append", metavar="C", help=repeat)
    if "calls" in kinds:
        add("--speaker-column", metavar="C")
        add("--time-column", metavar="C", help="when each utterance starts")
        add("--time-unit", choices=UNITS, help="of the numbers in that column")
        add("--roles", metavar="MAP", help="as in spk_0=agent,spk_1=customer; * is everyone else")
    return group


def reading_from(args: argparse.Namespace) -> ReadOptions:
    return options_from(args, ReadOptions)
