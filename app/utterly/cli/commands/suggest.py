"""`utterly suggest`: picks the records that are most worth a person's label."""

import argparse
from collections import Counter
from pathlib import Path

import utterly
from utterly.cli.arguments import at_least
from utterly.cli.input_arguments import FILES_HELP, add_input_arguments, reading_from
from utterly.cli.teacher_arguments import add_teacher_arguments, teacher_from
from utterly.terminal import note

_DEFAULT_OUTPUT = Path("suggestions.xlsx")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help=f"with labels or not: {FILES_HELP}")
    add("--model", required=True, metavar="BUNDLE", help="the model to improve")
    add("-n", "--count", type=at_least(1), default=200, metavar="N", help="default: 200")
    add(
        "-o",
        "--output",
        action="append",
        type=Path,
        metavar="OUT",
        help="an .xlsx or .csv sheet, or .json for Label Studio; repeat it for several "
        f"(default: {_DEFAULT_OUTPUT})",
    )
    add("--overwrite", action="store_true", help="replace OUT if it exists")
    add_teacher_arguments(parser)
    add_input_arguments(parser, "calls", "tickets", labelled=True)


def run(args: argparse.Namespace) -> int:
    picked = utterly.suggest(
        utterly.load(args.model),
        args.files,
        args.output or _DEFAULT_OUTPUT,
        count=args.count,
        options=teacher_from(args),
        overwrite=args.overwrite,
        reading=reading_from(args),
    )
    reasons = Counter(own.reason.partition(",")[0] for own in picked)
    note(f"Suggested: {', '.join(f'{count:,} {why}' for why, count in reasons.most_common())}")
    return 0
