"""Types of flags, and the way from parsed flags to the API's options."""

import argparse
import math
from collections.abc import Callable
from dataclasses import fields
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Options = TypeVar("Options", bound="DataclassInstance")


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


def options_from(args: argparse.Namespace, options: type[Options]) -> Options:
    """Each field takes the flag of its name, where the command has one and it was given."""
    given = {field.name: getattr(args, field.name, None) for field in fields(options)}
    return options(**{name: value for name, value in given.items() if value is not None})
