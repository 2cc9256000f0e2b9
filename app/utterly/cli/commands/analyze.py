"""`utterly analyze`: labels calls and their utterances."""

import argparse

import utterly
from utterly.cli.batch_arguments import add_batch_arguments, exit_status
from utterly.cli.input_arguments import reading_from
from utterly.cli.model_arguments import open_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_batch_arguments(parser, "calls")
    parser.add_argument(
        "--rows",
        choices=("calls", "utterances"),
        help="what a sheet's row is (default: calls)",
    )


def run(args: argparse.Namespace) -> int:
    with open_model(args, "calls") as model:
        tally = utterly.analyze_files(
            model,
            args.files,
            args.output,
            json=args.json,
            rows=args.rows,
            evidence=args.evidence,
            redact=args.redact,
            redact_names=args.redact_names,
            restart=args.restart,
            reading=reading_from(args),
        )
    return exit_status("calls", tally.labelled, tally.skipped)
