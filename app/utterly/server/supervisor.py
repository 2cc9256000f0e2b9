"""Keeps a Triton Server running on a repository, and starts it again when it fails."""

import shlex
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from itertools import filterfalse
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple, TextIO

from utterly.server.installation import find_installation
from utterly.server.janitor import Janitor, janitor
from utterly.server.log import first_error, for_people
from utterly.server.options import ServerOptions
from utterly.server.process import Run
from utterly.server.served_repository import ServedRepository
from utterly_runtime.errors import SetupError, UtterlyError

_LOG_LINES_KEPT = 2_000
_SECONDS_TO_UNLOAD, _SECONDS_TO_STOP_AFTER_A_FAULT = 5, 1
_SECONDS_BETWEEN_CHECKS = 0.05
# A crash loop is this many faults in a row, each this soon after the server was ready.
_MOST_EARLY_FAULTS, _EARLY_SECONDS = 5, 5


class _Fault(NamedTuple):
    cause: str
    seconds_served: float
    failed: list[str]  # the models that did not load


class Server:
    def __init__(
        self, repository: Path, options: ServerOptions, helper: Janitor, echo: TextIO | None
    ) -> None:
        self._options, self._janitor, self._echo = options, helper, echo
        self._installation = find_installation(helper.scratch)
        self._repository = ServedRepository(repository, self._installation)
        self._addresses = options.claim_addresses(self._installation.may_expose_http)
        self.grpc, self.http, self.metrics = (f"{host}:{port}" for host, port in self._addresses)
        self.ports = self._addresses.ports
        self.restarts = 0
        self._lines: deque[str] = deque(maxlen=_LOG_LINES_KEPT)
        self._run_lines: deque[str] = deque(maxlen=_LOG_LINES_KEPT)
        self._started: Future[None] = Future()
        self._stopping, self._cause = Event(), "it was stopped"
        self._stopped = Event()  # after Ctrl-C in `Thread.join`, the next one would not wait

    @property
    def process(self) -> "subprocess.Popen[str]":
        """It is another after each restart."""
        return self._run.process

    @property
    def log(self) -> str:
        return "".join(self._lines.copy())

    def wait_for_fault(self) -> str:
        """Returns, with the cause, once starting the server again has been given up."""
        self._stopped.wait()
        return self._cause

    def _keep(self) -> None:
        try:
            self._restart_until_stopped()
        except Exception as error:
            self._cause = str(error)
            if not self._started.done():
                self._started.set_exception(error)
        finally:
            self._stopped.set()

    def _restart_until_stopped(self) -> None:
        early_faults = 0
        while not self._stopping.is_set() and (fault := self._serve()):
            if not self._started.done():
                advice = self._repository.advice(fault.failed)
                raise SetupError(f"Triton Server did not start: {fault.cause}{advice}")
            early_faults = early_faults + 1 if fault.seconds_served < _EARLY_SECONDS else 0
            is_mended = self._take_back(fault.failed)
            if early_faults >= _MOST_EARLY_FAULTS and not is_mended:
                raise SetupError(f"it failed {early_faults} times in a row: {fault.cause}")
            self._note(f"Triton Server stopped: {fault.cause}. Starting it again.\n")
            self.restarts += 1

    def _serve(self) -> _Fault | None:
        """One run. It has no fault if it was told to stop."""
        needed = self._repository.needed_models()
        self._run_lines.clear()
        run = self._run = self._start()
        failed = []
        try:
            cause = self._watch(run, run.is_listening)
            needed &= self._repository.needed_models()  # a command may have changed them
            if not cause and (failed := sorted(filterfalse(run.is_ready, needed))):
                cause = f"{failed[0]} did not load"
            if not cause:
                ready_at = time.monotonic()
                self._repository.note_served(run.is_ready)
                if not self._started.done():
                    self._started.set_result(None)
                cause = self._watch(run, lambda: self._repository.note_served(run.is_ready))
                return _Fault(cause, time.monotonic() - ready_at, []) if cause else None
        finally:
            grace = self._options.grace_seconds + _SECONDS_TO_UNLOAD
            run.stop(grace if self._stopping.is_set() else _SECONDS_TO_STOP_AFTER_A_FAULT)
        cause = first_error("".join(self._run_lines.copy())) or cause
        return None if self._stopping.is_set() else _Fault(cause, 0, failed)

    def _take_back(self, failed: list[str]) -> bool:
        lines = []
        with suppress(UtterlyError, OSError):  # the next start fails too, with the first cause
            lines = list(self._repository.take_back_unserved(failed))
        for line in lines:
            self._note(line)
        return bool(lines)

    def _watch(self, run: Run, is_done: Callable[[], bool | None]) -> str | None:
        while not self._stopping.wait(_SECONDS_BETWEEN_CHECKS):
            if (fault := run.fault()) or is_done():
                return fault
        return None

    def _start(self) -> Run:
        scratch, repository = self._janitor.scratch, self._repository.path.resolve()
        if not _is_one_shell_word(str(repository)):
            with suppress(FileExistsError):
                (scratch / "models").symlink_to(repository)
            repository = scratch / "models"
        command = [
            str(self._installation.program),
            f"--model-repository={repository}",
            f"--backend-directory={self._installation.backends}",
            f"--backend-config=python,shm-region-prefix-name={scratch.name}_",
            *self._options.flags(self._addresses),
        ]
        secrets, environment = self._options.token_flags(), self._installation.environment
        return Run(command, secrets, environment, self._addresses, self._janitor, self._note)

    def _note(self, line: str) -> None:
        self._lines.append(line)
        self._run_lines.append(line)
        if self._echo:
            with suppress(OSError):
                print(for_people(line), end="", file=self._echo, flush=True)


@contextmanager
def running_server(
    repository: Path | Callable[[Path], Path],
    options: ServerOptions | None = None,
    *,
    echo: TextIO | None = None,
) -> Iterator[Server]:
    """A server that has loaded every model. Its log is copied to `echo`.

    `repository` may be a function that writes one, in a folder that goes with the server.
    """
    with janitor(None if _is_one_shell_word(tempfile.gettempdir()) else "/tmp") as helper:
        path = repository(helper.scratch) if callable(repository) else repository
        server = Server(path, options or ServerOptions(), helper, echo)
        Thread(target=server._keep, daemon=True).start()
        try:
            server._started.result()
            yield server
        finally:
            server._stopping.set()
            try:
                server._stopped.wait()
            except KeyboardInterrupt:  # a second one does not wait for requests in flight
                helper.sweep(server.process.pid)
                raise


def _is_one_shell_word(path: str) -> bool:
    """The Python back end starts each model through a shell, and quotes no path."""
    return shlex.quote(path) == path
