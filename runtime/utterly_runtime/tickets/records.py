"""Tickets as users give them, and results as users get them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import msgspec

from utterly_runtime.errors import InputError
from utterly_runtime.text.fields import Fields, builtin, field_value, fields_in, is_a_table
from utterly_runtime.text.personal import screened

MAX_CHARACTERS = 1_000_000

FeatureValue = str | int | float | bool | None  # None or "": not known


@dataclass(frozen=True, slots=True)
class Ticket:
    text: str
    features: Mapping[str, FeatureValue] = field(default_factory=dict)
    id: str | int | None = None
    label: str | None = None
    fields: Fields = field(default_factory=dict, compare=False)  # passed on to its result, unread
    # Its file and line, or its place in a list, for error messages.
    _origin: str | None = field(default=None, compare=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        if len(self.text) > MAX_CHARACTERS:
            raise InputError(f"the ticket's text passes the limit of {MAX_CHARACTERS:,} characters")
        object.__setattr__(self, "id", builtin(self.id))

    def error(self, cause: str) -> InputError:
        return InputError(f"{self._origin}: {cause}" if self._origin else cause)


TicketLike = Ticket | Mapping[str, Any]

_FIELDS = ("text", "features", "id", "label")


def is_nested(value: object) -> bool:
    return isinstance(value, list | dict)


def feature_values(cells: Mapping[str, Any]) -> dict[str, Any]:
    """A data frame's row also holds dates, decimals and its own marks for a missing value."""
    return {
        name: own if isinstance(own, FeatureValue) or is_nested(own) else field_value(own)
        for name, own in _plain(cells).items()
    }


def as_ticket(ticket: TicketLike) -> Ticket:
    """A mapping without `features` is a table's row: its other keys are the features.

    They are its fields too, less what is personal, as the text of its result is masked.
    """
    if isinstance(ticket, Ticket):
        return ticket
    if isinstance(ticket, Mapping):
        row = _plain(ticket)
        others = {k: v for k, v in row.items() if k not in _FIELDS and not is_nested(v)}
        ticket = {"features": others} | {k: row[k] for k in _FIELDS if row.get(k) is not None}
        if isinstance(ticket["features"], Mapping):
            ticket["features"] = feature_values(ticket["features"])
        if fields := fields_in(row, _FIELDS):
            ticket["fields"] = screened(fields, str(row.get("text")))
    try:
        return msgspec.convert(ticket, Ticket)
    except msgspec.ValidationError as error:
        raise InputError(f"not a valid ticket: {error}") from None


def as_tickets(tickets: Iterable[TicketLike]) -> Iterator[Ticket]:
    if isinstance(tickets, Ticket | Mapping | str):
        raise InputError("route takes a list of tickets: put the ticket in a list")
    if is_a_table(tickets):
        raise InputError("route takes a list of tickets: give a table to route_table")
    return (_placed(ticket, f"tickets[{index}]") for index, ticket in enumerate(tickets))


def _placed(ticket: TicketLike, place: str) -> Ticket:
    try:
        record = as_ticket(ticket)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    return record if record._origin else replace(record, _origin=place)


def _plain(row: Mapping[str, Any]) -> dict[str, Any]:
    return {name: builtin(value) for name, value in row.items()}


@dataclass(frozen=True, slots=True)
class Article:
    title: str
    url: str


@dataclass(frozen=True, slots=True)
class Topic:
    label: str
    score: float
    articles: tuple[Article, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        articles = {"articles": [asdict(a) for a in self.articles]} if self.articles else {}
        return {"label": self.label, "score": self.score, **articles}


@dataclass(frozen=True, slots=True)
class TicketResult:
    id: str | int | None
    text: str  # as cleaned
    topics: tuple[Topic, ...]  # the likeliest first
    keywords: tuple[str, ...]  # the most attended first
    unfamiliar: bool | None = None  # like nothing in training; None if the bundle cannot tell
    model: str | None = None  # the id of the bundle that made it
    fields: Fields = field(default_factory=dict)  # the ticket's own

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "text": self.text,
            "topics": [topic.to_dict() for topic in self.topics],
            "keywords": list(self.keywords),
            "unfamiliar": self.unfamiliar,
            "model": self.model,
            **({"fields": dict(self.fields)} if self.fields else {}),
        }
