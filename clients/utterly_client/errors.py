"""What can go wrong between a client and a server, as errors of one line."""

import re

import grpc

from utterly_runtime.errors import InputError, UtterlyError
from utterly_runtime.wire import FAULT, STATUSES, front_name


class ServerError(UtterlyError):
    """The server did not answer a request, through no fault of its content."""


class UnavailableError(ServerError):
    """The server is busy, restarting or out of reach. The same request may succeed later."""


class ConnectError(UnavailableError):
    """No connection could be made: nothing listens there, the name is unknown or TLS failed."""


class UnloadedError(UnavailableError):
    """The server is stopping, or the model has been removed."""


class DeadlineError(ServerError):
    """No answer came within the timeout."""


class AuthError(ServerError):
    """The server, or a proxy before it, did not accept the credentials."""


class NoSuchModelError(ServerError):
    """The server has no model of that name."""


class NoSuchOutputError(ServerError):
    """The model's config lacks an output that the request names."""


_BY_STATUS = {status.grpc: kind for kind, status in STATUSES.items()}

# gRPC gives every failure to connect as UNAVAILABLE, and only its words tell the cause.
_CONNECT_FAILURES = {
    "Connection refused": "connection refused; is `utterly serve` running there?",
    "errors resolving|DNS resolution failed|address lookup failed": "the host's name is not known",
    "CERTIFICATE_VERIFY_FAILED": "its certificate is not trusted; give the CA that signed it",
    "not in peer certificate|[Hh]ostname [Vv]erification": "its certificate is for another host",
    "WRONG_VERSION_NUMBER": "it does not use TLS",
    "last error:.*([Tt]ime[d ]*out|Deadline)": "nothing answers there",
    "last error:.*(Socket closed|Connection reset|Broken pipe|[Hh]andshake)": (
        "it hung up; is that its gRPC port, and does it need TLS or a client certificate?"
    ),
    "last error:": "the connection failed",
}


def translate(failure: grpc.RpcError, url: str, model: str) -> UtterlyError:
    status, details = failure.code().name, _one_line(failure.details() or "")
    details = re.sub(r"^in ensemble '[\w-]+', ", "", details)
    if status == "NOT_FOUND":
        if "no available versions" in details:
            return UnloadedError(f"{url} is unavailable: {details}")
        if "unknown model" in details:
            return NoSuchModelError(f"{url} does not serve the model '{model}'")
        return ServerError(f"the model '{model}' at {url} cannot answer: {details}")
    if status == "INVALID_ARGUMENT" and "unexpected inference output" in details:
        if f"'{front_name(model)}'" in details:
            return ServerError(f"'{model}' at {url} is a model for tickets, not for calls")
        return NoSuchOutputError(f"{url} failed: {details}")
    if status in _BY_STATUS:
        return _BY_STATUS[status](details)
    # Triton Server answers a missing or wrong token with UNAVAILABLE.
    if status in ("UNAUTHENTICATED", "PERMISSION_DENIED") or "protocol is restricted" in details:
        return AuthError(f"{url} refused the request: the token is missing or wrong")
    # A server that is stopping cancels what it has not finished.
    if status in ("UNAVAILABLE", "CANCELLED"):
        for pattern, cause in _CONNECT_FAILURES.items():
            if re.search(pattern, details):
                return ConnectError(f"cannot connect to {url}: {cause}")
        return UnavailableError(f"{url} is unavailable: {details}")
    # A server that is stopping or crashing, or whose model's process has died, says many things.
    if status in ("INTERNAL", "UNKNOWN") and FAULT not in details:
        return UnavailableError(f"{url} is unavailable: {details}")
    if status == "DEADLINE_EXCEEDED":
        return DeadlineError(f"{url} did not answer in time: raise the timeout if it is only slow")
    if status == "RESOURCE_EXHAUSTED" and "larger than max" in details:
        return InputError(f"the request is too large for {url}: {details}")
    return ServerError(f"{url} failed with {status}: {details}")


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
