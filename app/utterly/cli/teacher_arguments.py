"""The flags that `discover` and `suggest` share."""

import argparse
from pathlib import Path
from typing import Any

from utterly.cli.arguments import at_least
from utterly.cli.input_arguments import reading_from


def add_teacher_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace OUT if it exists")
    add = parser.add_argument_group("teacher").add_argument
    add("--teacher", metavar="NAME|DIR", help="a text encoder (default: the one that train takes)")
    add("--teacher-cache", type=Path, metavar="DIR", help="keep its outputs here for later runs")
    add("--device", help="cpu, cuda or cuda:N (default: a GPU if there is one)")
    add("--seed", type=at_least(0), default=0, metavar="N", help="default: 0")


def shared_options(args: argparse.Namespace) -> dict[str, Any]:
    names = ("teacher", "teacher_cache", "device", "seed", "overwrite")
    return {name: getattr(args, name) for name in names} | {"reading": reading_from(args)}
