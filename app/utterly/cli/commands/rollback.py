"""`utterly rollback`: goes back to the version before the live one."""

import argparse

import utterly
from utterly.cli.rollout_arguments import add_rollout_arguments
from utterly.cli.shown_models import shown_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_rollout_arguments(parser)


def run(args: argparse.Namespace) -> int:
    print(shown_model(utterly.rollback(args.repository, args.name)))
    return 0
