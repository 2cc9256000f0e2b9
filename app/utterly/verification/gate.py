"""A deploy gate, which fails unless a server answers as a bundle does."""

from collections.abc import Iterator

from utterly.options import check_positive
from utterly.reading import Data, Files, ReadOptions, Split, bundles_in, checked
from utterly.verification.agreement import Agreement, MismatchError
from utterly.verification.calls import probe_calls, verify_calls
from utterly.verification.tickets import probe_tickets, verify_tickets
from utterly_client import Client
from utterly_client.plans import run
from utterly_runtime.bundle import Bundle
from utterly_runtime.calls.records import as_call
from utterly_runtime.errors import InputError
from utterly_runtime.tickets.records import as_ticket
from utterly_runtime.tickets.settings import TicketSettings


def verify(
    client: Client,
    bundles: Files | None = None,
    data: Data | None = None,
    *,
    tolerance: float | None = None,
    reading: ReadOptions | None = None,
) -> list[Agreement]:
    """How near each served model came to its bundle. Any that is too far raises MismatchError.

    By default the bundles are the starter models, and the data is built in.
    """
    check_positive(tolerance=tolerance)
    opened, split = bundles_in(bundles), Split.if_given(data)
    if split and len(opened) > 1:
        raise InputError("a FILE goes to one model: name its bundle with one --model")
    return [own for bundle in opened for own in _verify(client, bundle, split, tolerance, reading)]


def _verify(
    client: Client,
    bundle: Bundle,
    data: Split,
    tolerance: float | None,
    reading: ReadOptions | None,
) -> Iterator[Agreement]:
    reading = checked(reading, bundle.kind, data)
    client = _pinned_to(client, bundle)
    if bundle.kind == "calls":
        calls = data.read(reading.call_reader(), as_call) if data else probe_calls()
        yield from verify_calls(client, bundle, calls, tolerance)
    else:
        reader = reading.ticket_reader(bundle.settings("tickets", TicketSettings), labelled=False)
        tickets = data.read(reader, as_ticket) if data else probe_tickets(bundle)
        yield from verify_tickets(client, bundle, tickets, tolerance)
        reader.finish()


def _pinned_to(client: Client, bundle: Bundle) -> Client:
    """The bundle may be the live version or a candidate, but no earlier one."""
    if not (served := run(client._describe(bundle.kind))):
        return client
    for version in reversed(served.versions):
        if version.model == bundle.id and version.role != "earlier":
            return client._for(None, version.version)
    raise MismatchError(
        f"the server's {served.name!r} differs from {bundle.path}: it is another bundle"
    )
