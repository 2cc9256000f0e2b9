"""`utterly build-plans`: gives each TensorRT network of a repository a checked plan."""

import argparse
from pathlib import Path

import utterly


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "repository", type=Path, metavar="REPO", help="from utterly export --backend tensorrt"
    )


def run(args: argparse.Namespace) -> int:
    utterly.build_plans(args.repository, progress=lambda line: print(line, flush=True))
    return 0
