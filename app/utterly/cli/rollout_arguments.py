"""The arguments of the commands that change a repository's models."""

import argparse
from pathlib import Path


def add_rollout_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repository", type=Path, metavar="REPO")
    parser.add_argument("--name", help="the model (default: the only one that this can apply to)")


def percentage(text: str) -> float:
    """A bare 0.1 could mean a tenth, or a tenth of one per cent."""
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = 0
    if not 0 < number < 100 or (number <= 1 and not text.endswith("%")):
        raise argparse.ArgumentTypeError("give a percentage above 0 and below 100, as in 10%")
    return number / 100
