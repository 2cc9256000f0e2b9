"""The contract between the served models and their clients: names, limits and statuses.

`calls` and `tickets` hold the encodings.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import msgspec
from numpy.typing import NDArray

from utterly_runtime.errors import InputError, UtterlyError
from utterly_runtime.live.records import StartAgainError

# Every input is BYTES [1, n], held here as its n elements.
Tensors = Mapping[str, Sequence[bytes]]
# An output is the one element of a BYTES tensor, or an array without its first axis of 1.
Outputs = Mapping[str, bytes | NDArray[Any]]

RESULT = "result"

CALLS, CALLS_LIVE, TICKETS = "calls", "calls_live", "tickets"  # the models' default names
_FRONT = "_front"

FAULT = "a fault: see the server's log"  # the one failure of a server that no retry would mend

TOKEN_HEADER = "api-key"
TOKEN_METADATA = f"triton-grpc-protocol-{TOKEN_HEADER}"
DEFAULT_TIMEOUT = 120.0  # seconds that a client waits for one request


@dataclass(frozen=True)
class Limits:
    """The most in one request, and in its answer. A four-hour call has about 50,000 tokens."""

    bytes: int = 2 * 2**20
    utterances: int = 50_000
    tokens: int = 500_000
    scores: int = 2_500_000  # utterances times their labels


class Options(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a request may ask for, beside its inputs."""

    top: Annotated[int, msgspec.Meta(ge=1, lt=2**31)] | None = None  # scores in a row
    version: int | str | None = None  # the only one that may answer: its number or its bundle's id
    prefer: str | None = None  # the id of the bundle that this live call has had so far
    evidence: bool = False
    describe: bool = False  # the answer is then a ServedModel, whatever the inputs


NO_OPTIONS = Options()


class NotServedError(UtterlyError):
    """The request is for a version or a kind that the model does not have."""


def check_name(name: str) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_-]{0,47}", name)):
        raise InputError(
            "a model's name starts with a letter, and has up to 48 "
            "small letters, digits, hyphens and underscores"
        )


def live_name(name: str) -> str:
    return f"{name}_live"


def front_name(public_name: str) -> str:
    return public_name + _FRONT


def public_name_of(front: str) -> str:
    return front.removesuffix(_FRONT)


class Status(NamedTuple):
    triton: str  # the name of a TritonError code
    grpc: str


# A Python model can send only a few statuses. Inference has no other use for ALREADY_EXISTS, and
# proxies count it as the caller's fault, so a version swap does not get a replica ejected.
STATUSES: Mapping[type[UtterlyError], Status] = {
    InputError: Status("INVALID_ARG", "INVALID_ARGUMENT"),
    StartAgainError: Status("ALREADY_EXISTS", "ALREADY_EXISTS"),
    NotServedError: Status("NOT_FOUND", "NOT_FOUND"),
}


def status_of(error: Exception) -> Status:
    known = (status for kind, status in STATUSES.items() if isinstance(error, kind))
    return next(known, Status("INTERNAL", "INTERNAL"))


class Request(NamedTuple):
    inputs: Tensors
    outputs: tuple[str, ...] = (RESULT,)
    options: Options = NO_OPTIONS


def with_evidence(outputs: Outputs, evidence: object) -> Outputs:
    if RESULT not in outputs:
        return outputs
    fields = msgspec.json.decode(bytes_output(outputs, RESULT), type=dict[str, msgspec.Raw])
    return {**outputs, RESULT: msgspec.json.encode({**fields, "evidence": evidence})}


def evidence_in(outputs: Outputs, schema: Any) -> Any:
    fields = msgspec.json.decode(bytes_output(outputs, RESULT), type=dict[str, msgspec.Raw])
    return msgspec.json.decode(fields["evidence"], type=schema)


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
