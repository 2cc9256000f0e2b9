"""Refuses an option that is out of range, or that would do nothing, before any work starts.

An option has one name in Python and on the command line, and a message gives it as the flag.
"""

import math
from collections.abc import Collection

from utterly_runtime.errors import InputError


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def refuse(reason: str, **options: object) -> None:
    """Of these options, whose defaults must be None, False or (), names the first that is set."""
    for name, value in options.items():
        if value is not None and value is not False and value != ():
            raise InputError(f"{flag(name)} {reason}")


def check_at_least(least: int, **options: int | None) -> None:
    for name, value in options.items():
        if value is not None and not (isinstance(value, int) and least <= value < 2**63):
            raise InputError(f"{flag(name)} must be a whole number from {least} up")


def check_positive(**options: float | None) -> None:
    for name, value in options.items():
        if value is not None and not (isinstance(value, int | float) and 0 < value < math.inf):
            raise InputError(f"{flag(name)} must be a number above 0")


def check_share(**options: float | None) -> None:
    for name, value in options.items():
        if value is not None and not (isinstance(value, float) and 0 < value < 1):
            raise InputError(f"{flag(name)} must be a share above 0 and below 1, as in 0.1")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"there is no {name} {value!r}: choose from {', '.join(choices)}")


def names_in(names: str | Collection[str]) -> tuple[str, ...]:
    """An option that can be repeated takes one name, or several."""
    return (names,) if isinstance(names, str) else tuple(names)
