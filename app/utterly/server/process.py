"""Starts `tritonserver`, waits until it answers, and leaves nothing of it behind."""

import os
import re
import secrets
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import TextIO

from utterly.server.installation import Installation, find_installation
from utterly.server.log import first_error, for_people
from utterly.server.options import Ports, ServerOptions
from utterly.server.watch import Watch
from utterly_runtime.errors import InputError, SetupError
from utterly_runtime.serving.layout import CONFIG, PLAN, networks

# prctl(PR_SET_PDEATHSIG, SIGTERM), then exec: the server stops even if its launcher is killed.
_DIE_WITH_PARENT = (
    "import ctypes, os, sys; ctypes.CDLL(None).prctl(1, 15); os.execv(sys.argv[1], sys.argv[1:])"
)
_LOG_LINES_KEPT = 2_000
_SECONDS_TO_UNLOAD = 5
_SECONDS_BETWEEN_CHECKS = 0.05


@dataclass(frozen=True)
class Server:
    host: str
    ports: Ports
    process: "subprocess.Popen[str]"
    recent_lines: deque[str]

    @property
    def grpc(self) -> str:
        return f"{self.host}:{self.ports.grpc}"

    @property
    def http(self) -> str:
        return f"{self.host}:{self.ports.http}"

    @property
    def metrics(self) -> str:
        return f"{self.host}:{self.ports.metrics}"

    @property
    def log(self) -> str:
        return "".join(self.recent_lines.copy())

    def wait_for_fault(self) -> str:
        """Returns, with the cause, once the server can no longer answer."""
        watch = Watch(self.process)
        while not (fault := watch.fault()):
            time.sleep(_SECONDS_BETWEEN_CHECKS)
        return fault


@contextmanager
def running_server(
    repository: Path, options: ServerOptions | None = None, *, echo: TextIO | None = None
) -> Iterator[Server]:
    """A server that has loaded every model. Its log is copied to `echo`."""
    options = options or ServerOptions()
    shm_prefix = f"utterly_{secrets.token_hex(8)}_"
    parent = None if _is_one_shell_word(tempfile.gettempdir()) else "/tmp"
    with tempfile.TemporaryDirectory(prefix="utterly-server-", dir=parent) as scratch:
        installation = find_installation(Path(scratch))
        _check_servable(repository, installation)
        ports = options.ports.claim(options.host)
        repository = repository.resolve()
        if not _is_one_shell_word(str(repository)):
            Path(scratch, "models").symlink_to(repository)
            repository = Path(scratch, "models")
        command = [
            *(sys.executable, "-ISc", _DIE_WITH_PARENT, str(installation.program)),
            f"--model-repository={repository}",
            f"--backend-directory={installation.backends}",
            f"--backend-config=python,shm-region-prefix-name={shm_prefix}",
            *options.flags(ports),
        ]
        started: Future[subprocess.Popen[str]] = Future()
        lines: deque[str] = deque(maxlen=_LOG_LINES_KEPT)
        keeper = Thread(
            target=_keep,
            args=(command, installation.environment, started, lines, echo),
            daemon=True,
        )
        keeper.start()
        server = Server(options.host, ports, started.result(), lines)
        try:
            if fault := _wait_until_listening(server):
                keeper.join(timeout=1)
                raise SetupError(f"Triton Server did not start: {first_error(server.log) or fault}")
            yield server
        finally:
            _stop(server.process, options.grace_seconds + _SECONDS_TO_UNLOAD, shm_prefix)
            keeper.join(timeout=1)


def _is_one_shell_word(path: str) -> bool:
    """The Python back end starts each model through a shell, and quotes no path."""
    return shlex.quote(path) == path


def _check_servable(repository: Path, installation: Installation) -> None:
    if not any(repository.glob(f"*/{CONFIG}")):
        raise InputError(f"{repository} is not a model repository: write one with utterly export")
    for network in networks(repository):
        config = (network.path.parent / CONFIG).read_text(encoding="utf-8")
        for backend in re.findall(r'^backend: "(\w+)"', config, re.MULTILINE):
            if not installation.has_backend(backend):
                raise SetupError(
                    f"{network.path.parent} needs the {backend} back end, which this Triton Server "
                    "lacks: serve it in NVIDIA's image, or export with --backend python"
                )
            if backend == "tensorrt" and not (network.path / PLAN).exists():
                raise SetupError(
                    f"{network.path} has no plan: run utterly build-plans {repository}"
                )


def _keep(
    command: list[str],
    environment: dict[str, str],
    started: "Future[subprocess.Popen[str]]",
    lines: deque[str],
    echo: TextIO | None,
) -> None:
    """The parent-death signal follows the thread that forked, so this one outlives the server."""
    try:
        process = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,  # Ctrl-C must reach the models only through the server
        )
    except OSError as error:
        started.set_exception(error)
        return
    started.set_result(process)
    assert process.stdout
    with process.stdout:
        for line in process.stdout:
            lines.append(line)
            if echo:
                with suppress(OSError):
                    print(for_people(line), end="", file=echo, flush=True)
    process.wait()


def _wait_until_listening(server: Server) -> str | None:
    """Gives the cause if it never will. The metrics port opens last, after the models load."""
    watch = Watch(server.process)
    while not (fault := watch.fault()):
        with suppress(OSError), socket.create_connection((server.host, server.ports.metrics), 1):
            return None
        time.sleep(_SECONDS_BETWEEN_CHECKS)
    return fault


def _stop(process: "subprocess.Popen[str]", seconds: float, shm_prefix: str) -> None:
    try:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(seconds)
    finally:
        # An open stream blocks the server's exit, and a crash orphans its model processes.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        for region in Path("/dev/shm").glob(f"{shm_prefix}*"):
            region.unlink(missing_ok=True)
