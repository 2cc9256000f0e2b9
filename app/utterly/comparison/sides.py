"""One side of a comparison: a model in this process, or one version on a server."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import utterly
from utterly_runtime.bundle import Kind
from utterly_runtime.calls.model import CallModel
from utterly_runtime.errors import InputError
from utterly_runtime.text.readable import why_unreadable
from utterly_runtime.tickets.model import TicketModel
from utterly_runtime.tickets.records import Ticket
from utterly_runtime.tickets.settings import OTHER


class Topics(NamedTuple):
    names: tuple[str, ...]
    folds: bool  # a true label that is none of them counts as OTHER


@dataclass(frozen=True)
class Side:
    kind: Kind
    label: Callable[[list[Any]], Iterable[Any]]  # with a refused ticket's error in its place
    local: Any = None  # the model, unless it is served
    topics: Mapping[str, Topics] = field(default_factory=dict)  # by the id that results give

    def cannot_read(self, ticket: Ticket) -> bool:
        """Whether a refused ticket is only empty, and not faulty."""
        cause = self.local.why_unreadable(ticket) if self.local else why_unreadable(ticket.text)
        return cause is not None


def sides_of(*models: object) -> list[Side]:
    """A client that names no model has the default one of the other side's kind, or of calls."""
    local = (own.bundle.kind for own in models if isinstance(own, CallModel | TicketModel))
    usual: Kind = next(local, "calls")
    sides = [_side(model, usual) for model in models]
    if len({side.kind for side in sides}) > 1:
        raise InputError("one model is for calls and the other for tickets: give two of one kind")
    return sides


def _side(model: object, usual: Kind) -> Side:
    if isinstance(model, CallModel):
        return Side("calls", model.analyze, model)
    if isinstance(model, TicketModel):
        topics = Topics(model.settings.topics, model.settings.folds_topics)
        return Side("tickets", model.route_each, model, {model.bundle.id: topics})
    if not isinstance(model, utterly.Client):
        raise InputError("compare_models takes models or clients: open a bundle with utterly.load")
    name, served = model._name(usual), {own.name: own for own in model.models()}
    if name not in served:
        raise InputError(
            f"the server has no model {name!r}, but {', '.join(served) or 'none'}: "
            f"for a bundle, give its folder as ./{name}"
        )
    kind = served[name].kind
    pinned = model.pinned(kind)  # or a candidate would answer its share
    if kind == "calls":
        return Side(kind, pinned.analyze)
    versions = {own.model: _served_topics(own.labels["topics"]) for own in served[name].versions}
    return Side(kind, pinned.route_each, None, versions)


def _served_topics(names: tuple[str, ...]) -> Topics:
    """A server does not say how a model was trained, so its having OTHER must tell."""
    return Topics(names, OTHER in map(str.casefold, names))
