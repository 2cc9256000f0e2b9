"""Refuses a flag that is out of range, or that would do nothing, before any work starts."""

import argparse
import math
from collections.abc import Callable, Iterable

from utterly_runtime.errors import InputError


def at_least(least: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if not least <= int(text) < 2**63:
            raise argparse.ArgumentTypeError(f"must be a whole number from {least} up")
        return int(text)

    return integer


def positive_number(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("must be a number above 0")
    return float(text)


def refuse_flags(args: argparse.Namespace, names: Iterable[str], reason: str) -> None:
    """Of these flags, whose defaults must be None or False, names the first that was given."""
    for name in names:
        value = getattr(args, name, None)
        if value is not None and value is not False:
            raise InputError(f"--{name.replace('_', '-')} {reason}")
