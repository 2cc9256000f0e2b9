"""One side of a comparison: a model in this process, or one version on a server."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import utterly
from utterly_runtime.bundle import Kind
from utterly_runtime.calls.model import CallModel
from utterly_runtime.errors import InputError
from utterly_runtime.tickets.model import TicketModel


@dataclass(frozen=True)
class Side:
    kind: Kind
    label: Callable[[list[Any]], Sequence[Any]]
    local: Any = None  # the model, unless it is served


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
        return Side("tickets", model.route, model)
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
    return Side(kind, pinned.analyze if kind == "calls" else pinned.route)
