"""Asks a server which models it has."""

import msgspec

from utterly_client.plans import Plan
from utterly_client.requests import Requester
from utterly_runtime import wire
from utterly_runtime.bundle import Kind
from utterly_runtime.wire.catalogue import ServedModel

# A model of an older repository can be asked only with the inputs that it lists.
_INPUTS: dict[Kind, wire.Tensors] = {
    "calls": {"speaker": [b"customer"], "text": [b"hello"]},
    "tickets": {"text": [b"hello"], "features": [b"{}"]},
}


def describe(requester: Requester, name: str, kind: Kind) -> Plan[ServedModel | None]:
    """None from a server of an earlier release, which takes the question for a record."""

    def decode(outputs: wire.Outputs) -> ServedModel | None:
        try:
            return msgspec.json.decode(wire.bytes_output(outputs, wire.RESULT), type=ServedModel)
        except msgspec.ValidationError:
            return None

    request = wire.Request(_INPUTS[kind], (wire.RESULT,), wire.Options(describe=True))
    return requester.one(name, request, decode)


def list_models(requester: Requester) -> Plan[list[ServedModel]]:
    ready = yield from requester.ready_models()
    names = {name for name in ready if wire.front_name(name) in ready} | (ready & _INPUTS.keys())
    found = []
    for name in sorted(names - set(map(wire.live_name, names))):
        kind: Kind = "calls" if wire.live_name(name) in ready else "tickets"
        found.append((yield from describe(requester, name, kind)))
    return list(filter(None, found))
