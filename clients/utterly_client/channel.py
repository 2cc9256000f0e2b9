"""A gRPC channel to Triton Server."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import grpc
from tritonclient.grpc import service_pb2, service_pb2_grpc

from utterly_client.errors import ServerError
from utterly_runtime.errors import InputError
from utterly_runtime.pem import PemFile, check_pem

_OPTIONS = {
    "grpc.max_receive_message_length": -1,  # a long call's result passes the default 4 MB
    "grpc.lb_policy_name": "round_robin",  # over every replica that the name resolves to
    "grpc.min_reconnect_backoff_ms": 5_000,  # despite its name, the time allowed to connect
    # Find a restarted server within a second, whatever other channels have tried.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1_000,
    "grpc.use_local_subchannel_pool": 1,
    # Leave an idle connection before a NAT drops it unannounced, as it would during a hold.
    "grpc.client_idle_timeout_ms": 60_000,
    # Notice a host that has vanished. Triton Server allows one ping in five minutes.
    "grpc.keepalive_time_ms": 360_000,
}


@dataclass(frozen=True)
class Tls:
    """PEM files. With no `ca`, the public authorities; `certificate` and `key` for mutual TLS."""

    ca: PemFile | None = None
    certificate: PemFile | None = None
    key: PemFile | None = None

    def __post_init__(self) -> None:
        if (self.certificate is None) != (self.key is None):
            raise InputError("mutual TLS needs both the client's certificate and its key")


class _Connection(NamedTuple):
    channel: grpc.Channel
    stub: Any
    abandoned: set[grpc.Future]  # gRPC would cancel one that nothing refers to


class Channel:
    """Each process that uses it has a connection of its own, so it can be pickled or forked."""

    def __init__(self, url: str, tls: Tls | None, metadata: Mapping[str, str]) -> None:
        _check_url(url)
        if tls:
            check_pem(ca=tls.ca, certificate=tls.certificate, key=tls.key)
        self._url, self._tls = url, tls
        self._metadata = tuple(_checked(name, value) for name, value in metadata.items())
        self._connections: dict[int, _Connection] = {}  # by process: a child never frees another's
        self._closed = False

    def __reduce__(self) -> tuple[type["Channel"], tuple[object, ...]]:
        return Channel, (self._url, self._tls, dict(self._metadata))

    def send(self, message: service_pb2.ModelInferRequest, timeout: float) -> grpc.Future:
        return self._stub().ModelInfer.future(message, timeout=timeout, metadata=self._metadata)

    def index(self, timeout: float) -> grpc.Future:
        request = service_pb2.RepositoryIndexRequest()
        return self._stub().RepositoryIndex.future(
            request, timeout=timeout, metadata=self._metadata
        )

    def abandon(self, request: grpc.Future) -> None:
        """Leaves it to finish. Cancelling it as it ends can crash Triton Server before 2.57."""
        if not request.done() and (own := self._connections.get(os.getpid())):
            own.abandoned.add(request)
            request.add_done_callback(own.abandoned.discard)

    def has_abandoned(self) -> bool:
        own = self._connections.get(os.getpid())
        return bool(own and own.abandoned)

    def close(self) -> None:
        self._closed = True
        if own := self._connections.get(os.getpid()):
            own.channel.close()

    def _stub(self) -> Any:
        if self._closed:
            raise ServerError(f"the client of {self._url} is closed")
        if not (own := self._connections.get(os.getpid())):
            channel = open_channel(self._url, self._tls)
            new = _Connection(channel, service_pb2_grpc.GRPCInferenceServiceStub(channel), set())
            own = self._connections.setdefault(os.getpid(), new)  # another thread may be first
        return own.stub


def open_channel(url: str, tls: Tls | None) -> grpc.Channel:
    _check_url(url)
    options = list(_OPTIONS.items())
    if tls is None:
        return grpc.insecure_channel(url, options)
    return grpc.secure_channel(url, _credentials(tls), options)


def _check_url(url: str) -> None:
    # gRPC would take a missing port for 443, and a port above 65,535 for another one.
    address = re.fullmatch(r"(?:dns:///)?(?:[\w.-]+|\[[\w:.%]+\]):([0-9]{1,5})", url)
    if not address or not 0 < int(address[1]) < 2**16:
        raise InputError("give the server as HOST:PORT, with no scheme, as in localhost:8001")


def _checked(name: str, value: str) -> tuple[str, str]:
    # gRPC's own complaint would quote the value, which may be a secret.
    if not re.fullmatch(r"[\w.-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]*", value):
        raise InputError("a token or metadata must be printable ASCII, with no line break")
    return name.lower(), value


def _credentials(tls: Tls) -> grpc.ChannelCredentials:
    check_pem(ca=tls.ca, certificate=tls.certificate, key=tls.key)
    files = (tls.ca, tls.key, tls.certificate)
    return grpc.ssl_channel_credentials(*(Path(f).read_bytes() if f else None for f in files))
