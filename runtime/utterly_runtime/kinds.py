"""The kinds of model."""

from typing import Any

from utterly_runtime.bundle import Bundle, Kind
from utterly_runtime.calls.kind import CallKind
from utterly_runtime.model_kind import ModelKind
from utterly_runtime.tickets.kind import TicketKind

# Of a kind that is not known until its bundle is read. Its methods still fit one another.
SomeKind = ModelKind[Any, Any, Any]

_KINDS: dict[Kind, type[SomeKind]] = {"calls": CallKind, "tickets": TicketKind}


def kind_of(bundle: Bundle) -> SomeKind:
    return _KINDS[bundle.kind](bundle)
