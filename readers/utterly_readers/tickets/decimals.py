"""Settles numbers such as 1,234 and 1.234 by how the rest of their file writes numbers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from utterly_runtime.errors import InputError
from utterly_runtime.text.numbers import DecimalMark, readings
from utterly_runtime.tickets.records import FeatureValue, Ticket

_ROWS_AHEAD = 1_000
_CHARACTERS_AHEAD = 16_000_000


def with_decimal_points(
    tickets: Iterable[Ticket | InputError], semicolons: bool
) -> Iterator[Ticket | InputError]:
    """Spreadsheets write semicolons between cells where the comma marks decimals."""
    marks = _Marks(semicolons)
    for chunk in _chunks(tickets):
        found = [marks.observe(own) if isinstance(own, Ticket) else {} for own in chunk]
        for ticket, numbers in zip(chunk, found, strict=True):
            yield marks.settled(ticket, numbers) if isinstance(ticket, Ticket) else ticket


def _chunks(tickets: Iterable[Ticket | InputError]) -> Iterator[list[Ticket | InputError]]:
    """What was read before a file breaks off is still given."""
    chunk: list[Ticket | InputError] = []
    size = 0
    try:
        for ticket in tickets:
            chunk.append(ticket)
            size += len(ticket.text) if isinstance(ticket, Ticket) else 0
            if len(chunk) == _ROWS_AHEAD or size > _CHARACTERS_AHEAD:
                yield chunk
                chunk, size = [], 0
    except InputError:
        yield chunk
        raise
    yield chunk


class _Marks:
    def __init__(self, semicolons: bool) -> None:
        self._semicolons = semicolons
        self._by_column: dict[str, set[DecimalMark]] = defaultdict(set)
        self._anywhere: set[DecimalMark] = set()

    def observe(self, ticket: Ticket) -> dict[str, dict[DecimalMark, float]]:
        """The readings of each feature that is a number with a point or a comma."""
        numbers = {
            name: found
            for name, value in ticket.features.items()
            if isinstance(value, str) and ("," in value or "." in value)
            if (found := readings(value))
        }
        for name, found in numbers.items():
            if len(found) == 1:
                self._by_column[name].update(found)
                self._anywhere.update(found)
        return numbers

    def settled(
        self, ticket: Ticket, numbers: dict[str, dict[DecimalMark, float]]
    ) -> Ticket | InputError:
        try:
            values = {name: self._settle(ticket, name, found) for name, found in numbers.items()}
        except InputError as error:
            return error
        return replace(ticket, features={**ticket.features, **values}) if values else ticket

    def _settle(self, ticket: Ticket, name: str, found: dict[DecimalMark, float]) -> FeatureValue:
        value = str(ticket.features[name])
        for marks in (set(found), self._by_column[name], self._anywhere):
            if len(marks) == 1:
                (mark,) = marks
                # A version such as 3.10 may be a category, so it keeps its spelling.
                return value if mark == "." and "," not in value else repr(found[mark])
        if not self._semicolons:
            return value  # if it has a comma, it is refused where a number is needed
        if "," in value:
            return repr(found[","])
        raise ticket.error(
            f"in column {name!r} a point could mark decimals or thousands, as the cells are "
            "parted by semicolons: write numbers as 1234,5"
        )
