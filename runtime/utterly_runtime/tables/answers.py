"""Gathers answers into arrays as they come, so that only a few are ever Python objects."""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import TypeVar

import pyarrow as pa

from utterly_runtime.errors import InputError

Answer = TypeVar("Answer")
Block = TypeVar("Block")

_AT_ONCE = 1024


def gather(
    answers: Iterable[Answer | InputError], block_of: Callable[[list[Answer]], Block]
) -> tuple[list[Block], dict[int, str]]:
    """Blocks of the results, and each refusal by its place among the answers."""
    blocks, refusals, placed = [], dict[int, str](), enumerate(answers)
    while chunk := list(islice(placed, _AT_ONCE)):
        refusals |= {place: str(own) for place, own in chunk if isinstance(own, InputError)}
        if results := [own for _, own in chunk if not isinstance(own, InputError)]:
            blocks.append(block_of(results))
    return blocks, refusals


def error_column(errors: Mapping[int, str | None], count: int) -> pa.Array:
    return pa.array(map(errors.get, range(count)), pa.string(), size=count)
