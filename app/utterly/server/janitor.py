"""Removes what a server leaves, even if the process that started it is killed.

It runs as a script in a session of its own, so it imports only the standard library. Its standard
input gets the process group of each Triton Server that starts, and 0 once that one has gone.
"""

import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

SHARED_MEMORY = Path("/dev/shm")

_SECONDS_BETWEEN_LOOKS, _SECONDS_TO_ANSWER, _SECONDS_TO_DIE = 0.2, 2, 10


@dataclass(frozen=True)
class Janitor:
    scratch: Path  # its name is also the prefix of the server's shared memory
    _process: "subprocess.Popen[bytes]"

    def watch(self, group: int) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(b"%d\n" % group)

    def sweep(self, group: int) -> None:
        _sweep(group, self.scratch)
        self.watch(0)


@contextmanager
def janitor(parent_folder: str | None) -> Iterator[Janitor]:
    with tempfile.TemporaryDirectory(prefix="utterly_server_", dir=parent_folder) as scratch:
        command = [sys.executable, "-IS", __file__, str(os.getpid()), scratch]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(
            command, 0, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
        ) as process:
            try:
                yield Janitor(Path(scratch), process)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
                process.kill()


def _sweep(group: int, scratch: Path) -> None:
    """An open stream blocks a server's exit, and a crash orphans its models' processes."""
    if group:
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)
        _wait_for_group(group, _SECONDS_TO_DIE)  # a model's process may hold the server's ports
    for region in SHARED_MEMORY.glob(f"{scratch.name}*"):
        region.unlink(missing_ok=True)


def _wait_for_group(group: int, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while _has_a_living_thread(group) and time.monotonic() < deadline:
        time.sleep(0.02)


def _has_a_living_thread(group: int) -> bool:
    """In a container, nothing may ever reap its zombies."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getpgid(int(process.name)) == group:
                stats = ((task / "stat").read_bytes() for task in (process / "task").iterdir())
                if any(stat.rpartition(b")")[2].split()[0] != b"Z" for stat in stats):
                    return True
    return False


def _wait_for_the_end_of(parent: int) -> int:
    """A child that the parent forked may hold the pipe open, so its end is not enough."""
    group = 0
    while True:
        if select.select([0], [], [], _SECONDS_BETWEEN_LOOKS)[0]:
            if not (groups := os.read(0, 4_096).split()):
                return group
            group = int(groups[-1])
        elif os.getppid() != parent:
            return group


def _main(parent: int, scratch: Path) -> None:
    for stop in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):  # a service manager sends it to all
        signal.signal(stop, signal.SIG_IGN)
    group = _wait_for_the_end_of(parent)
    if group:  # its parent's death has told it to stop, and it gets a moment to answer
        _wait_for_group(group, _SECONDS_TO_ANSWER)
    _sweep(group, scratch)
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    _main(int(sys.argv[1]), Path(sys.argv[2]))
