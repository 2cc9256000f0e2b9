"""A request as a front model takes it: MessagePack, in one UINT8 tensor.

Triton Server parses the BYTES tensors of a whole batch together, so one that is malformed fails all
its neighbours. It never looks inside a UINT8 tensor.
"""

import msgspec

from utterly_runtime.errors import InputError
from utterly_runtime.wire import NO_OPTIONS, Options, Tensors

ENVELOPE = "request"  # the tensor's name


class Envelope(msgspec.Struct):
    inputs: dict[str, list[bytes]]
    options: Options = NO_OPTIONS


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Envelope).decode


def seal(inputs: Tensors, options: Options) -> bytes:
    return _encode({"inputs": inputs, "options": options})


def unseal(content: bytes | memoryview) -> Envelope:
    try:
        return _decode(content)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise InputError(f"{ENVELOPE} is not a MessagePack map of inputs and options") from None


def options_in(parameters: str) -> Options:
    """From a request's parameters, as Triton Server gives them."""
    try:
        return msgspec.json.decode(parameters, type=Options)
    except msgspec.DecodeError as error:
        raise InputError(f"a parameter of the request is not valid: {error}") from None
