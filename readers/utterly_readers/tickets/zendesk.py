"""Zendesk's tickets, from its JSON export or its API."""

from collections.abc import Mapping
from typing import Any

from utterly_readers.containers.table import bare_name

# What is known when a ticket arrives. Its group, status and tags come of routing it, and a model
# that read them would learn the answer.
_ON_ARRIVAL = ("priority", "type", "brand_id", "ticket_form_id", "organization_id")
_OWN_FIELDS = ("via", "raw_subject", "requester_id", "submitter_id", "custom_fields")


def recognises(ticket: Mapping[str, Any]) -> bool:
    has_body = "description" in ticket or isinstance(ticket.get("comments"), list)
    own = any(field in ticket for field in _OWN_FIELDS) or ".zendesk.com/" in str(ticket.get("url"))
    return has_body and (own or isinstance(ticket.get("comments"), list))


def cells_of(ticket: Mapping[str, Any], label: str | None) -> dict[str, Any]:
    """The ticket as a row. Any other field is in it only as the `label`."""
    first = _objects(ticket.get("comments"))[:1] or [{}]
    bodies = (first[0].get(name) for name in ("plain_body", "body", "html_body"))
    cells = {
        "id": ticket.get("id"),
        "subject": ticket.get("subject"),
        "description": ticket.get("description") or next(filter(None, bodies), None),
        "channel": _inner(ticket.get("via"), "channel"),
        **{name: ticket[name] for name in _ON_ARRIVAL if name in ticket},
    }
    for field in _objects(ticket.get("custom_fields") or ticket.get("fields")):
        cells[f"custom_field_{field.get('id')}"] = field.get("value")
    for name, value in ticket.items():
        if bare_name(name) == bare_name(label or "label"):
            only = value[0] if isinstance(value, list) and len(value) == 1 else value
            cells[name] = _inner(only, "name") or only
    return cells


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _inner(value: object, name: str) -> object:
    return value.get(name) if isinstance(value, dict) else None
