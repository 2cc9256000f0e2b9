"""Counts what was done and what was skipped."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from utterly.terminal import note
from utterly_runtime.errors import InputError

Item = TypeVar("Item")


@dataclass
class Tally:
    noun: str
    labelled: int = 0
    skipped: int = 0

    def skip(self, error: InputError) -> None:
        self.skipped += 1
        note(f"utterly: {error}")

    def good(self, items: Iterable[Item | InputError]) -> Iterator[Item]:
        for item in items:
            if isinstance(item, InputError):
                self.skip(item)
            else:
                yield item
