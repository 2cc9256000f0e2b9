"""One run of `tritonserver`, from its start until nothing of it is left."""

import http.client
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from threading import Thread

from utterly.server.janitor import Janitor
from utterly.server.launching import launch
from utterly.server.options import Addresses
from utterly.server.watch import Watch

_SECONDS_TO_ANSWER = 30


class Run:
    def __init__(
        self,
        command: Sequence[str],
        secret_arguments: Sequence[str],
        environment: Mapping[str, str],
        addresses: Addresses,
        janitor: Janitor,
        log: Callable[[str], None],
    ) -> None:
        self._addresses, self._janitor = addresses, janitor
        self.process = launch(command, secret_arguments, environment)
        janitor.watch(self.process.pid)
        self.fault = Watch(self.process, janitor.scratch.name).fault
        self._reader = Thread(target=self._read_log, args=[log], daemon=True)
        self._reader.start()

    def is_listening(self) -> bool:
        """The metrics port opens last, after every model has loaded or failed to."""
        with suppress(OSError), socket.create_connection(self._addresses.metrics, 1):
            return True
        return False

    def is_ready(self, model: str, version: int | None = None) -> bool:
        path = model if version is None else f"{model}/versions/{version}"
        connection = http.client.HTTPConnection(*self._addresses.http, _SECONDS_TO_ANSWER)
        with closing(connection), suppress(OSError, http.client.HTTPException, UnicodeError):
            connection.request("GET", f"/v2/models/{path}/ready")
            return connection.getresponse().status == http.client.OK
        return False

    def stop(self, seconds: float) -> None:
        try:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(seconds)
        finally:
            self._janitor.sweep(self.process.pid)
            self.process.wait()
            self._reader.join(timeout=1)

    def _read_log(self, log: Callable[[str], None]) -> None:
        assert self.process.stdout
        with self.process.stdout:
            for line in self.process.stdout:
                log(line)
