"""The flags of `utterly eval --baseline`, and the data that they name."""

import argparse
from pathlib import Path
from typing import TypeVar

from utterly.input_arguments import read_splits
from utterly_models.training.sampling import hold_out
from utterly_readers.files import place
from utterly_readers.reader import Reader
from utterly_runtime.errors import InputError
from utterly_runtime.extras import require

BASELINE = "TF-IDF"  # its name in results

Record = TypeVar("Record")


def add_baseline_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--baseline",
        type=Path,
        metavar="TRAIN",
        help="also score TF-IDF with logistic regression, fitted on this labelled data",
    )
    parser.add_argument(
        "--valid", type=Path, metavar="FILE", help="tunes the baseline (default: a tenth of TRAIN)"
    )


def check_baseline_arguments(args: argparse.Namespace) -> None:
    if args.baseline:
        require("sklearn", extra="train", purpose="--baseline")
    elif args.valid:
        raise InputError("--valid only tunes the baseline: add --baseline TRAIN, or leave it out")


def baseline_data(
    args: argparse.Namespace, reader: Reader[Record]
) -> tuple[list[Record], list[Record]]:
    """What to fit on and what to tune on, split as `utterly train` splits them."""
    train, *valid = read_splits(reader, *([path] for path in (args.baseline, args.valid) if path))
    if valid:
        return train, valid[0]
    if len(train) < 2:
        raise InputError(f"{place(args.baseline)} is too short to hold any out: add --valid")
    return hold_out(train, seed=0)
