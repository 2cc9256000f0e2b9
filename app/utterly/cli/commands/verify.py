"""`utterly verify`: a deploy gate, which fails unless a server answers as a bundle does."""

import argparse
from pathlib import Path

import utterly
from utterly.cli.arguments import positive_number
from utterly.cli.input_arguments import add_input_arguments, reading_from
from utterly.cli.model_arguments import (
    add_connection_arguments,
    connect,
)
from utterly.verification.agreement import TOLERANCES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        type=Path,
        metavar="FILE",
        help="calls or tickets to send (default: built-in ones)",
    )
    parser.add_argument("--url", required=True, metavar="HOST:PORT", help="its gRPC address")
    parser.add_argument(
        "--model",
        action="append",
        metavar="BUNDLE",
        help="a bundle that it should serve; give it twice for both kinds (default: the starters)",
    )
    parser.add_argument("--name", help="the model on the server (default: calls or tickets)")
    defaults = ", ".join(f"{limit:g} in {precision}" for precision, limit in TOLERANCES.items())
    parser.add_argument(
        "--tolerance", type=positive_number, metavar="X", help=f"of a score (default: {defaults})"
    )
    add_connection_arguments(parser)
    add_input_arguments(parser, "calls", "tickets", labelled=False)


def run(args: argparse.Namespace) -> int:
    (reading := reading_from(args)).check_files(args.files)
    with connect(args, args.name) as client:
        agreements = utterly.verify(
            client, args.model, args.files or None, tolerance=args.tolerance, reading=reading
        )
    print(*agreements, sep="\n")
    return 0
