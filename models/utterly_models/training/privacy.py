"""What training may copy from users' records into a bundle."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from typing import TypeVar

from utterly_runtime.text.personal import has_a_detail

Item = TypeVar("Item", bound=Hashable)

# What fewer distinct records have may be one person's name, password or number.
FEWEST_RECORDS = 3

_LONG_NUMBER = re.compile(r"\d(?:[-. ]?\d){5}")


def has_long_number(text: str) -> bool:
    """Six digits or more, as no year or zip code has, and every account does."""
    return _LONG_NUMBER.search(text) is not None


def is_private(value: str) -> bool:
    """A category or a speaker that no bundle may hold, however many records have it."""
    return has_long_number(value) or has_a_detail(value)


def shared_by_records(records: Iterable[Collection[Item]]) -> set[Item]:
    """The items of enough records. Equal records count as one."""
    distinct = {own if isinstance(own, frozenset) else tuple(own) for own in records}
    counts = Counter(item for record in distinct for item in set(record))
    return {item for item, count in counts.items() if count >= FEWEST_RECORDS}
