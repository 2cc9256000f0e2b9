"""`utterly serve` as an operator runs it, and the things that can happen to it."""

import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import utterly
from utterly_client import Client
from utterly_runtime.bundle import ONNX_FP32, Bundle
from utterly_runtime.serving.layout import histories

_RESTARTED = "Starting it again"
_SECONDS_PAUSED = 3
_SECONDS_BETWEEN_LOOKS = 0.1
_SECONDS_TO_WAIT = 120


class Service:
    """Each fault returns once the server is over it."""

    def __init__(
        self, folder: Path, call_bundles: Sequence[Bundle], tickets: Bundle, rng: random.Random
    ) -> None:
        self._repository, self._log = folder / "repository", folder / "log"
        self._bundles, self._rng = list(call_bundles), rng
        both = [call_bundles[0].path, tickets.path]
        utterly.export(both, self._repository, engine="onnx", threads=1)
        self._ports = ["0", "0", "0"]
        self._start()
        self.url = f"127.0.0.1:{self._ports[0]}"
        self._client = Client(self.url, retries=10**9, timeout=_SECONDS_TO_WAIT)

    @property
    def restarts_by_itself(self) -> int:
        return self._log.read_text().count(_RESTARTED)

    def restart(self) -> None:
        self._launcher.terminate()
        self._launcher.communicate()
        self._start()

    def kill_server(self) -> None:
        self._kill(self._server())

    def kill_model(self) -> None:
        self._kill(self._rng.choice(self._models()))

    def pause_server(self) -> None:
        self._pause([self._server(), *self._models()])

    def pause_model(self) -> None:
        self._pause([self._rng.choice(self._models())])

    def good_swap(self) -> None:
        self._bundles.reverse()
        utterly.export(self._bundles[0].path, self._repository, keep=2)
        self._wait_for(self._bundles[0])

    def broken_swap(self) -> None:
        """A version is damaged on its way. The server refuses it, and is then killed."""
        copy = shutil.copytree(self._repository, self._repository.with_name("copy"))
        (network,) = utterly.export(self._bundles[1].path, copy)
        (network.path / "bundle" / ONNX_FP32).write_bytes(b"cut short")
        fronts = copy.glob(f"calls*_front/{network.deployment.version}")
        refusals = self._log.read_text().count("failed to load 'calls_front'")
        for new in (network.path.parent, *fronts, *copy.glob("calls*_front/config.pbtxt")):
            new.replace(self._repository / new.relative_to(copy))
        shutil.rmtree(copy)
        self._wait_for_log("failed to load 'calls_front'", refusals)
        self.kill_server()
        assert histories(self._repository)["calls"][-1].bundle.id == self._bundles[0].id

    def memory_mb(self) -> float:
        return memory_mb(self._server())

    def close(self) -> None:
        self._client.close()
        self._launcher.terminate()
        self._launcher.communicate()

    def _start(self) -> None:
        ports = map("--{}-port={}".format, ("grpc", "http", "metrics"), self._ports)
        command = [sys.executable, "-m", "utterly", "serve", str(self._repository), *ports]
        with self._log.open("a") as log:
            self._launcher = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, text=True
            )
        assert self._launcher.stdout
        self._ports = re.findall(r":(\d+)", self._launcher.stdout.readline())
        if not self._ports:
            raise RuntimeError(self._log.read_text().splitlines()[-1])

    def _kill(self, process: int) -> None:
        restarts = self.restarts_by_itself
        os.kill(process, signal.SIGKILL)
        self._wait_for_log(_RESTARTED, restarts)
        self._wait_for(self._bundles[0])

    def _pause(self, processes: Sequence[int]) -> None:
        """A model's process that it catches in a batch ends, and the server is then restarted."""
        restarts, models = self.restarts_by_itself, self._models()
        for number, seconds in ((signal.SIGSTOP, _SECONDS_PAUSED), (signal.SIGCONT, 2)):
            for process in processes:
                with suppress(ProcessLookupError):
                    os.kill(process, number)
            time.sleep(seconds)
        if not all(_runs(process, "model.py") for process in models):
            self._wait_for_log(_RESTARTED, restarts)
        self._wait_for(self._bundles[0])

    def _wait_for(self, bundle: Bundle) -> None:
        """It asks every front, so that one which a pause has broken crashes the server now."""
        deadline = time.monotonic() + _SECONDS_TO_WAIT
        while time.monotonic() < deadline:
            was_sound = not self._will_crash()
            self._client.route([{"text": "hello"}])
            (live := self._client.live()).update(id=0, speaker="customer", text="hello")
            (whole,) = self._client.analyze([{"utterances": [{"speaker": "", "text": "hello"}]}])
            if was_sound and whole.model == live.result().model == bundle.id:
                return
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        raise TimeoutError("the server does not serve the version that it should")

    def _will_crash(self) -> bool:
        """A network's other instances still answer after one has failed its health check.

        Triton Server aborts only when that one gets its next request.
        """
        return "is not healthy" in self._log.read_text().rpartition(_RESTARTED)[2]

    def _wait_for_log(self, words: str, times_so_far: int) -> None:
        deadline = time.monotonic() + _SECONDS_TO_WAIT
        while self._log.read_text().count(words) == times_so_far:
            if time.monotonic() > deadline:
                raise TimeoutError(f"the server never said {words!r}")
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    def _server(self) -> int:
        (server,) = _children(self._launcher.pid, "--model-repository")
        return server

    def _models(self) -> list[int]:
        return sorted(_children(self._server(), "model.py"))


def memory_mb(server: int) -> float:
    """Of a Triton Server and its models' processes: shared pages once, and no mapped file."""
    kilobytes = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has just ended
            if os.getpgid(int(process.name)) == server:
                for line in (process / "smaps_rollup").read_text().splitlines():
                    if line.startswith(("Pss_Anon", "Pss_Shmem")):
                        kilobytes += int(line.split()[1])
    return kilobytes / 1024


def _children(parent: int, argument: str) -> list[int]:
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_child = int((process / "stat").read_text().rpartition(")")[2].split()[1]) == parent
            if is_child and _runs(int(process.name), argument):
                found.append(int(process.name))
    return found


def _runs(process: int, argument: str) -> bool:
    """A zombie has no arguments."""
    with suppress(OSError):
        return argument in Path(f"/proc/{process}/cmdline").read_text()
    return False
