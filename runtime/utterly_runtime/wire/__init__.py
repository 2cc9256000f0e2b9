"""The contract between the served models and their clients: names, limits and statuses.

`calls` and `tickets` hold the encodings.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

from utterly_runtime.errors import InputError, UtterlyError
from utterly_runtime.live.records import StartAgainError

# Every input is BYTES [1, n], held here as its n elements.
Tensors = Mapping[str, Sequence[bytes]]
# An output is the one element of a BYTES tensor, or an array without its first axis of 1.
Outputs = Mapping[str, bytes | NDArray[Any]]

RESULT = "result"

CALLS, CALLS_LIVE, TICKETS = "calls", "calls_live", "tickets"

TOKEN_HEADER = "api-key"
TOKEN_METADATA = f"triton-grpc-protocol-{TOKEN_HEADER}"
DEFAULT_TIMEOUT = 120.0  # seconds that a client waits for one request


@dataclass(frozen=True)
class Limits:
    """The most in one request. A four-hour call has about 50,000 tokens."""

    bytes: int = 2 * 2**20
    utterances: int = 50_000
    tokens: int = 500_000


class Status(NamedTuple):
    triton: str  # the name of a TritonError code
    grpc: str


# A Python model can send only a few statuses. Inference has no other use for ALREADY_EXISTS, and
# proxies count it as the caller's fault, so a version swap does not get a replica ejected.
STATUSES: Mapping[type[UtterlyError], Status] = {
    InputError: Status("INVALID_ARG", "INVALID_ARGUMENT"),
    StartAgainError: Status("ALREADY_EXISTS", "ALREADY_EXISTS"),
}


def status_of(error: Exception) -> Status:
    known = (status for kind, status in STATUSES.items() if isinstance(error, kind))
    return next(known, Status("INTERNAL", "INTERNAL"))


class Request(NamedTuple):
    inputs: Tensors
    outputs: tuple[str, ...] = ()  # none: those that hold JSON


def decode_texts(name: str, elements: Sequence[bytes]) -> list[str]:
    texts: list[str] = []
    try:
        for element in elements:
            texts.append(element.decode())
    except UnicodeDecodeError:
        raise InputError(f"{name}[{len(texts)}] is not valid UTF-8") from None
    return texts


def bytes_output(outputs: Outputs, name: str) -> bytes:
    if not isinstance(content := outputs[name], bytes):
        raise ValueError(f"{name} is not a BYTES tensor")
    return content
