"""Runs `utterly serve` as a user does."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from tests.servers import require_server

UTTERLY = [sys.executable, "-m", "utterly"]
FREE_PORTS = ["--grpc-port=0", "--http-port=0", "--metrics-port=0"]


@contextmanager
def serving(command, environment=None):
    """Gives the addresses that it printed, the `launcher`, and its `errors` so far."""
    require_server()
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(
            command,
            env=os.environ | (environment or {}),
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # nohup ignores it
        ) as launcher,
    ):
        try:
            errors = Path(log.name).read_text
            ready = re.search(
                r"gRPC (\S+), HTTP (\S+), metrics (\S+)\.", launcher.stdout.readline()
            )
            assert ready, errors()
            grpc, http, metrics = ready.groups()
            yield SimpleNamespace(
                launcher=launcher, grpc=grpc, http=http, metrics=metrics, errors=errors
            )
        finally:
            launcher.terminate()


def processes_naming(text):
    """The arguments of each living process that has `text` among them, by its id."""
    found = {}
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if text in (line := file.read_text(errors="replace")):
                found[int(file.parent.name)] = line.split("\0")
        except OSError:
            continue
    return found
