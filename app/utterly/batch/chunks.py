"""Gives a model any number of records, a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import msgspec

from utterly_runtime.engines.interface import BatchLimits

Record = TypeVar("Record")
Result = TypeVar("Result")

# How much is read before it is labelled: enough to fill an engine, and memory stays flat.
_CHUNK = BatchLimits(tokens=1_000_000, sequences=256)


def results_of(
    label: Callable[[list[Record]], Iterable[Result]], records: Iterable[Record]
) -> Iterator[Result]:
    for chunk in chunks(records):
        yield from label(chunk)


def chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    return _CHUNK.batches(records, _bytes_in)


def _bytes_in(record: object) -> int:
    return len(msgspec.json.encode(record))
