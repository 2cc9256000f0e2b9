"""What the summaries of both kinds share."""

import hashlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from utterly_readers.reader import Found
from utterly_runtime.errors import InputError

_QUANTILES = {"least": 0.0, "median": 0.5, "p95": 0.95, "most": 1.0}
_EXAMPLES = 3


class Summary(ABC):
    """Of one path's records. For each it keeps only two hashes and a place."""

    def __init__(self) -> None:
        self.formats: Counter[str] = Counter()
        self.count = 0
        self.faults: list[InputError] = []  # what training would stop at; known after `to_dict`
        self._texts: dict[bytes, str] = {}  # where each first stood
        self._ids: set[bytes] = set()
        self._with_id = 0

    @abstractmethod
    def add(self, found: Found[Any]) -> None: ...

    @abstractmethod
    def details(self) -> dict[str, Any]: ...

    def remember(self, found: Found[Any], texts: Iterable[str]) -> None:
        self.count += 1
        self._texts.setdefault(_hash(" ".join(" ".join(texts).casefold().split())), found.place)
        if found.record.id is not None:
            self._with_id += 1
            self._ids.add(_hash(str(found.record.id)))

    def to_dict(self) -> dict[str, Any]:
        return {
            "formats": dict(self.formats),
            "count": self.count,
            "repeated_texts": self.count - len(self._texts),
            "repeated_ids": self._with_id - len(self._ids),
            **self.details(),
        }

    def shared_with(self, other: "Summary") -> dict[str, Any]:
        """Texts count as one whatever their letter case and spacing."""
        shared = [
            (place, other._texts[own]) for own, place in self._texts.items() if own in other._texts
        ]
        return {
            "texts": len(shared),
            "ids": len(self._ids & other._ids),
            "examples": shared[:_EXAMPLES],
        }


def _hash(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=12).digest()


def spread(counts: Counter[int]) -> dict[str, int]:
    """Quantiles of the lengths that `counts` holds."""
    found: dict[str, int] = {}
    seen, total = 0, counts.total()
    for length in sorted(counts):
        seen += counts[length]
        found |= {n: length for n, q in _QUANTILES.items() if n not in found and seen >= q * total}
    return found


def commonest_first(counts: Counter[str]) -> Mapping[str, int]:
    return dict(counts.most_common())
