"""`utterly drift`: compares a batch of results with a model's validation profile."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from rich.console import RenderableType

from utterly.cli.input_arguments import FILES_HELP
from utterly.monitoring.drift import drift
from utterly.monitoring.shifts import TOLERANCE, Drift
from utterly.terminal import console, json_line, plain, table
from utterly_runtime.profile import Measure

_DRIFTED = 3  # 1 is an error, and 2 a wrong flag
_MOST_LABELS = 5
_SHOWN: dict[Measure, str] = {
    "label": "labelled {}",
    "utterance_label": "with an utterance labelled {}",
    "score": "whose best score is at most {}",
    "length": "whose length is at most {}",
    "unfamiliar": "marked unfamiliar",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"The exit status is {_DRIFTED} if the results have drifted."
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="RESULTS", help=f"of analyze or route: {FILES_HELP}")
    add("--model", metavar="BUNDLE", help="the one that made them (default: the starter)")
    add(
        "--tolerance",
        type=float,
        default=TOLERANCE,
        metavar="POINTS",
        help=f"how far a share may move, beyond sampling noise (default: {TOLERANCE:g})",
    )
    add("--encoding", metavar="NAME", help="of the text files, such as cp1252; default: utf-8")
    add("--json", action="store_true", help="write every share as JSON, not a table")


def run(args: argparse.Namespace) -> int:
    found = drift(args.model, args.files, tolerance=args.tolerance, encoding=args.encoding)
    if args.json:
        print(json_line(found.to_dict()))
    else:
        console().print(*_shown(found), sep="\n")
    return _DRIFTED if found.drifted else 0


def _shown(found: Drift) -> Iterator[RenderableType]:
    yield plain(f"Results: {found.results:,}. Records in the profile: {found.profile_records:,}.")
    rows = table("Share of records", numbers=("Profile", "Now", "Change", "Allowed", ""))
    for measure, shifts in found.shifts.items():
        most = _MOST_LABELS if measure.endswith("label") else 1
        for shift in [own for own in shifts[:most] if own.drift > found.tolerance] or shifts[:1]:
            rows.add_row(
                plain(_SHOWN[measure].format(shift.bucket)),
                f"{shift.profile:.1f}%",
                f"{shift.observed:.1f}%",
                f"{shift.observed - shift.profile:+z.1f}",
                f"{shift.noise + found.tolerance:.1f}",
                plain("drifted", "bold red") if shift.drift > found.tolerance else "",
            )
    yield rows
    if found.unmeasured:
        yield plain(f"Not in this form of file, so not compared: {', '.join(found.unmeasured)}.")
    yield plain(f"Drift in: {', '.join(found.drifted)}." if found.drifted else "No drift.", "bold")
