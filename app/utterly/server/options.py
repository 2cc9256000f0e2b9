"""Where the server listens and whom it admits, as `tritonserver` flags."""

import ipaddress
import re
import secrets
import socket
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from utterly_runtime.errors import InputError, SetupError
from utterly_runtime.pem import check_pem
from utterly_runtime.wire import TOKEN_HEADER

LOOPBACK = "127.0.0.1"

# With these a caller could write other callers' tensors to a trace or a log, or map memory.
_NEVER_OPEN = "trace,logging,shared-memory"
_FOR_CLIENTS = "inference,metadata,model-config,model-repository,statistics"
_RESTRICT_GRPC, _RESTRICT_HTTP = "--grpc-restricted-protocol", "--http-restricted-api"


class Ports(NamedTuple):
    """0 asks for any free port."""

    grpc: int = 0
    http: int = 0
    metrics: int = 0


class Addresses(NamedTuple):
    """Each is a host and a port."""

    grpc: tuple[str, int]
    http: tuple[str, int]
    metrics: tuple[str, int]

    @property
    def ports(self) -> Ports:
        return Ports(*(port for _, port in self))


@dataclass(frozen=True)
class ServerTls:
    """PEM files. With `client_ca`, a client must show a certificate that it signed."""

    certificate: Path
    key: Path
    client_ca: Path | None = None

    def __post_init__(self) -> None:
        check_pem(ca=self.client_ca, certificate=self.certificate, key=self.key)

    def flags(self) -> list[str]:
        flags = [
            "--grpc-use-ssl=true",
            f"--grpc-server-cert={self.certificate}",
            f"--grpc-server-key={self.key}",
        ]
        if self.client_ca:
            flags += ["--grpc-use-ssl-mutual=true", f"--grpc-root-cert={self.client_ca}"]
        return flags


@dataclass(frozen=True)
class ServerOptions:
    host: str = LOOPBACK
    ports: Ports = field(default_factory=Ports)
    tls: ServerTls | None = None
    token: str | None = field(default=None, repr=False)
    poll_seconds: int = 2  # how often to look for a new version; 0: never
    grace_seconds: int = 10  # how long requests in flight get when the server is stopped
    verbose: bool = False
    extra_flags: tuple[str, ...] = ()
    metrics_host: str = LOOPBACK
    allow_anonymous: bool = False  # beyond loopback, with neither a token nor mutual TLS

    def __post_init__(self) -> None:
        if self.token is not None and not re.fullmatch(r"[!-~]+", self.token):
            raise InputError("the token must be one word of printable ASCII")
        for flag in self.extra_flags:
            if re.match(r"--(grpc|http|metrics)-ad", flag):  # it takes a flag's start for the whole
                raise InputError("give the server's address by --host or --metrics-host")

    def claim_addresses(self, may_expose_http: bool) -> Addresses:
        """The addresses to use, each just seen to be free."""
        hosts = self.host, self.host if may_expose_http else LOOPBACK, self.metrics_host
        claimed = []
        with ExitStack() as held:
            for host, (name, port) in zip(hosts, self.ports._asdict().items(), strict=True):
                try:
                    listener = held.enter_context(socket.socket())
                    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
                    listener.bind((host, port))
                except (OSError, OverflowError) as error:
                    raise SetupError(
                        f"cannot listen on {host}:{port} ({error}): "
                        f"choose another --{name}-port or --host"
                    ) from None
                claimed.append(listener.getsockname())
        addresses = Addresses(*claimed)
        knows_callers = self.token or (self.tls and self.tls.client_ca)
        is_local = ipaddress.ip_address(addresses.grpc[0]).is_loopback
        if not (is_local or knows_callers or self.allow_anonymous):
            raise InputError(
                f"on {self.host} anyone could call the models: set UTTERLY_TOKEN, "
                "give --tls-client-ca, or allow it with --allow-anonymous"
            )
        return addresses

    def flags(self, addresses: Addresses) -> list[str]:
        flags = [
            "--disable-auto-complete-config",
            # A broken version that is not the live one must stop nothing. We check those that are.
            "--strict-readiness=false",
            "--exit-on-error=false",
            f"--exit-timeout-secs={self.grace_seconds}",
            f"--log-info={self.verbose}",
        ]
        for name, (host, port) in addresses._asdict().items():
            flags += [f"--{name}-address={host}", f"--{name}-port={port}"]
        # Neither this mode nor the default, "none", lets a caller load or unload a model.
        if self.poll_seconds:
            flags += ["--model-control-mode=poll", f"--repository-poll-secs={self.poll_seconds}"]
        # Triton Server cannot switch an API off, only ask for a header. No request can hold this
        # one, which has a line break in its name and in its value.
        closed = f"clo\nsed=for\n{secrets.token_hex(16)}"
        flags += [f"{flag}={_NEVER_OPEN}:{closed}" for flag in (_RESTRICT_GRPC, _RESTRICT_HTTP)]
        if self.tls:
            # Its HTTP port has no TLS, so that port is left with the health probes alone.
            flags += [*self.tls.flags(), f"{_RESTRICT_HTTP}={_FOR_CLIENTS}:{closed}"]
        return [*flags, *self.extra_flags]

    def token_flags(self) -> list[str]:
        """These must not show in the process list."""
        flags = [_RESTRICT_GRPC] if self.tls else [_RESTRICT_GRPC, _RESTRICT_HTTP]
        return [
            f"{flag}={_FOR_CLIENTS}:{TOKEN_HEADER}={self.token}" for flag in flags if self.token
        ]
