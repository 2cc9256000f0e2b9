"""`utterly eval`: scores a bundle on labelled data. Each kind's work is in `eval_KIND`."""

import argparse
from pathlib import Path

from utterly.arguments import refuse_flags
from utterly.baseline_arguments import add_baseline_arguments, check_baseline_arguments
from utterly.commands import eval_calls, eval_tickets
from utterly.inference import add_engine_argument
from utterly.input_arguments import FILES_HELP, add_input_arguments, input_paths, refuse_other_flags
from utterly.output import check_output, is_a_report
from utterly.starters import starter
from utterly_runtime.bundle import Bundle
from utterly_runtime.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help=f"labelled {FILES_HELP}"
    )
    parser.add_argument(
        "--model",
        type=Path,
        action="append",
        metavar="DIR",
        help="a bundle (default: the starter call model); repeat it to compare ticket models",
    )
    add_engine_argument(parser)
    parser.add_argument("--json", action="store_true", help="write JSON, not tables")
    parser.add_argument("-o", "--output", type=Path, metavar="HTML", help="also write a report")
    add_input_arguments(parser, "calls", "tickets", labelled=True)
    add_baseline_arguments(parser)
    eval_tickets.add_arguments(parser.add_argument_group("for tickets"))


def run(args: argparse.Namespace) -> int:
    check_baseline_arguments(args)
    bundles = [Bundle(path) for path in args.model or [starter("calls")]]
    refuse_other_flags(args, bundles[0].kind)
    if args.output:
        if not is_a_report(args.output):
            raise InputError("-o writes a report: end its name in .html, or use --json")
        check_output(args.output, input_paths(args))
    if all(bundle.kind == "tickets" for bundle in bundles):
        return eval_tickets.run(args, bundles)
    if len(bundles) > 1:
        raise InputError("only ticket models are compared side by side: give one --model")
    refuse_flags(args, ["plot"], "has no use with calls: leave it out")
    return eval_calls.run(args, bundles[0])
