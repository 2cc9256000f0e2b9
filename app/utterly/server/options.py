"""Where the server listens and whom it admits, as `tritonserver` flags."""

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


class Ports(NamedTuple):
    """0 asks for any free port."""

    grpc: int = 0
    http: int = 0
    metrics: int = 0

    def claim(self, host: str) -> "Ports":
        """The ports to use, each just seen to be free."""
        claimed = []
        with ExitStack() as held:
            for name, port in self._asdict().items():
                try:
                    listener = held.enter_context(socket.create_server((host, port)))
                except (OSError, OverflowError) as error:
                    cause = str(error).partition(" (while")[0]
                    raise SetupError(
                        f"cannot listen on {host}:{port} ({cause}): "
                        f"choose another --{name}-port or --host"
                    ) from None
                claimed.append(listener.getsockname()[1])
        return Ports(*claimed)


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

    def __post_init__(self) -> None:
        if self.token is not None and not re.fullmatch(r"[!-~]+", self.token):
            raise InputError("the token must be one word of printable ASCII")

    def flags(self, ports: Ports) -> list[str]:
        flags = [
            "--disable-auto-complete-config",
            # A broken new version leaves the old one serving, so the replica is still of use.
            "--strict-readiness=false",
            f"--exit-timeout-secs={self.grace_seconds}",
            f"--log-info={self.verbose}",
        ]
        for name, port in ports._asdict().items():
            flags += [f"--{name}-address={self.host}", f"--{name}-port={port}"]
        # Neither this mode nor the default, "none", lets a caller load or unload a model.
        if self.poll_seconds:
            flags += ["--model-control-mode=poll", f"--repository-poll-secs={self.poll_seconds}"]
        if self.tls:
            flags += self.tls.flags()
        return [*flags, *self._access_flags(), *self.extra_flags]

    def _access_flags(self) -> list[str]:
        # Triton Server cannot switch an API off, only ask for a header: nobody knows this one.
        locked = f"disabled={secrets.token_hex(16)}"
        grpc, http = {_NEVER_OPEN: locked}, {_NEVER_OPEN: locked}
        if self.token:
            grpc[_FOR_CLIENTS] = http[_FOR_CLIENTS] = f"{TOKEN_HEADER}={self.token}"
        if self.tls:
            # Its HTTP port has no TLS, so that port is left with the health probes alone.
            http[_FOR_CLIENTS] = locked
        return [
            *(f"--grpc-restricted-protocol={apis}:{header}" for apis, header in grpc.items()),
            *(f"--http-restricted-api={apis}:{header}" for apis, header in http.items()),
        ]
