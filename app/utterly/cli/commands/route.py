"""`utterly route`: gives each ticket its likeliest topics."""

import argparse
from pathlib import Path

import utterly
from utterly.cli.batch_arguments import add_batch_arguments, exit_status
from utterly.cli.input_arguments import reading_from
from utterly.cli.model_arguments import open_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_batch_arguments(parser, "tickets")
    parser.add_argument(
        "--articles",
        type=Path,
        metavar="CSV",
        help="a table of topic, title and url, in place of the bundle's own",
    )
    parser.add_argument(
        "--keep-column",
        action="append",
        metavar="C",
        help="write this column's values even if they look personal; may be repeated",
    )


def run(args: argparse.Namespace) -> int:
    with open_model(args, "tickets") as model:
        tally = utterly.route_files(
            model,
            args.files,
            args.output,
            json=args.json,
            articles=args.articles,
            evidence=args.evidence,
            redact=args.redact,
            redact_names=args.redact_names,
            restart=args.restart,
            reading=reading_from(args),
        )
    return exit_status("tickets", tally.labelled, tally.skipped)
