"""`utterly overview`: counts labels over time and by any column, as a page or a spreadsheet."""

import argparse
from pathlib import Path
from typing import get_args

import utterly
from utterly.overviews.dates import Order
from utterly.overviews.periods import Unit
from utterly.overviews.writing import Level
from utterly.terminal import note


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", nargs="+", type=Path, metavar="RESULTS", help="what analyze or route wrote")
    add(
        "-o",
        "--output",
        action="append",
        required=True,
        type=Path,
        metavar="OUT",
        help="an .html page, or its counts as .csv or .xlsx; repeat it for several",
    )
    add("--by", action="append", default=[], metavar="COLUMN", help="split by it; can be repeated")
    add("--date", metavar="COLUMN", help="default: the one that holds each record's date")
    add("--date-order", choices=get_args(Order), help="for dates such as 03/04/2024")
    add("--timezone", metavar="ZONE", help="whose days to count, as in Europe/Paris")
    add("--period", choices=get_args(Unit), help="default: by the time that the results span")
    add(
        "--level",
        choices=get_args(Level),
        default="calls",
        help="count a call under its own labels (the default), or under its utterances'",
    )
    add("--redact", action="store_true", help="mask more than card numbers, as analyze does")
    add("--encoding", metavar="NAME", help="of a CSV file that a spreadsheet has saved again")


def run(args: argparse.Namespace) -> int:
    summary = utterly.overview(
        args.results,
        args.output,
        by=args.by,
        date=args.date,
        date_order=args.date_order,
        timezone=args.timezone,
        period=args.period,
        level=args.level,
        redact=args.redact,
        encoding=args.encoding,
    )
    for remark in summary.notes:
        note(remark)
    if not summary.periods:
        note("No dates were found, so there is no trend. --date names their column.")
    return 0
