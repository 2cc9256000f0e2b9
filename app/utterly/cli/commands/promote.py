"""`utterly promote`: gives a candidate all new calls, or a larger share."""

import argparse

import utterly
from utterly.cli.rollout_arguments import add_rollout_arguments, percentage
from utterly.cli.shown_models import shown_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_rollout_arguments(parser)
    parser.add_argument(
        "--share", type=percentage, metavar="N%", help="give it this much, and keep it a candidate"
    )


def run(args: argparse.Namespace) -> int:
    print(shown_model(utterly.promote(args.repository, args.name, share=args.share)))
    return 0
