"""`utterly remove`: deletes a model from a repository."""

import argparse
from pathlib import Path

import utterly


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repository", type=Path, metavar="REPO")
    parser.add_argument("--name", required=True, help="the model, all of whose versions go")


def run(args: argparse.Namespace) -> int:
    utterly.remove(args.repository, args.name)
    print(f"Removed {args.name}")
    return 0
