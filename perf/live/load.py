"""Live calls through a server that is sent bad requests, is killed, and has its model swapped.

python -m perf.live.load [--calls 200] [--tokens 750] [--seconds 900]

It fails unless every result is right, every bad request is refused, and memory stays flat.
"""

import argparse
import asyncio
import os
import random
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from perf.live.traffic import Caller, Traffic
from perf.record import write_result
from perf.scores import score_error
from perf.workloads import text_calls
from utterly import load
from utterly.server import Ports, Server, ServerOptions, running_server
from utterly_export.repository import ExportOptions, export_repository
from utterly_runtime.bundle import Bundle
from utterly_runtime.calls.records import Call, CallResult, as_call

TOLERANCE = 1e-4  # of a score, in fp32
MOST_GROWTH = 1.05

_EXPORT = ExportOptions(engine="onnx", threads=1)
_UPDATES_A_CALL_BETWEEN_FAULTS = 5
_SECONDS_BETWEEN_LOOKS = 0.1
_SECONDS_BETWEEN_SAMPLES = 0.5  # of memory, which walks every page table


@dataclass(frozen=True)
class Report:
    calls: int
    updates: int
    bad_requests: int
    bad_requests_answered: int
    wrong_calls: int
    largest_score_error: float
    memory_mb: list[float]  # the server's peak in each quarter of the updates after the swap

    @property
    def memory_growth(self) -> float:
        """The first quarter is left out: it has the recoveries, and the old version unloading."""
        return self.memory_mb[3] / self.memory_mb[1]

    @property
    def passed(self) -> bool:
        faults = self.wrong_calls + self.bad_requests_answered
        return faults == 0 and self.memory_growth <= MOST_GROWTH


class _Service:
    """A server that keeps its ports and its repository when it is killed and started again."""

    def __init__(self, repository: Path, bundle: Bundle) -> None:
        self._repository = repository
        self._running = ExitStack()
        self.publish(bundle)
        self._start(Ports())

    def publish(self, bundle: Bundle) -> None:
        export_repository(self._repository, [bundle], _EXPORT)

    def kill_and_restart(self) -> None:
        self.server.process.kill()
        self.close()
        self._start(self.server.ports)

    def close(self) -> None:
        self._running.close()

    def _start(self, ports: Ports) -> None:
        options = ServerOptions(ports=ports, poll_seconds=1, grace_seconds=0)
        self.server = self._running.enter_context(running_server(self._repository, options))


def server_memory_mb(server: Server) -> float:
    """Of the server and its models' processes: shared pages once, and no mapped file."""
    kilobytes = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has just ended
            if os.getpgid(int(process.name)) == server.process.pid:
                for line in (process / "smaps_rollup").read_text().splitlines():
                    if line.startswith(("Pss_Anon", "Pss_Shmem")):
                        kilobytes += int(line.split()[1])
    return kilobytes / 1024


def run_load(old: Bundle, new: Bundle, calls: Sequence[Call], *, seconds: float) -> Report:
    """The server starts with `old`. Every call must end with what `new` gives for it, whole."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(_Service(Path(scratch, "repository"), old)) as service,
        closing(Traffic(service.server.grpc, timeout=seconds)) as traffic,
    ):
        callers = [Caller(traffic, call, random.Random(seed)) for seed, call in enumerate(calls)]
        play = _play(service, traffic, callers, new)
        results, memory_mb = asyncio.run(asyncio.wait_for(play, seconds))
    errors = list(map(score_error, results, load(new.path, "onnx").analyze(calls)))
    return Report(
        calls=len(calls),
        updates=traffic.updates,
        bad_requests=traffic.bad_requests,
        bad_requests_answered=traffic.bad_requests_answered,
        wrong_calls=sum(
            not (error <= TOLERANCE and caller.events_add_up_to(result))
            for error, caller, result in zip(errors, callers, results, strict=True)
        ),
        largest_score_error=float(np.max(errors)),
        memory_mb=memory_mb,
    )


async def _play(
    service: _Service, traffic: Traffic, callers: Sequence[Caller], new: Bundle
) -> tuple[list[CallResult], list[float]]:
    swapped = asyncio.Event()
    async with asyncio.TaskGroup() as tasks:
        talking = [tasks.create_task(caller.talk(swapped)) for caller in callers]

        await _after(traffic, _UPDATES_A_CALL_BETWEEN_FAULTS * len(callers))
        await asyncio.to_thread(service.kill_and_restart)
        await _after(traffic, _UPDATES_A_CALL_BETWEEN_FAULTS * len(callers))
        old_model = await traffic.served_model()
        await asyncio.to_thread(service.publish, new)
        while await traffic.served_model() == old_model:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        swapped.set()

        samples = [(traffic.updates, server_memory_mb(service.server))]
        while not all(task.done() for task in talking):
            await asyncio.sleep(_SECONDS_BETWEEN_SAMPLES)
            samples.append((traffic.updates, server_memory_mb(service.server)))
    return [task.result() for task in talking], _quarterly_peaks(samples)


async def _after(traffic: Traffic, updates: int) -> None:
    target = traffic.updates + updates
    while traffic.updates < target:
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)


def _quarterly_peaks(samples: list[tuple[int, float]]) -> list[float]:
    updates, megabytes = np.array(samples).T
    edges = np.searchsorted(updates, np.linspace(updates[0], updates[-1], 5))
    return [float(megabytes[edges[q] : edges[q + 1] + 1].max()) for q in range(4)]


def main() -> int:
    from perf.synthetic_bundle import synthetic_bundle  # it loads torch, which tests do without

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=200, help="all in progress at once")
    parser.add_argument("--tokens", type=int, default=750, help="in a call, on average")
    parser.add_argument("--seconds", type=float, default=900, help="after this, the run fails")
    args = parser.parse_args()

    lengths = np.linspace(0.8 * args.tokens, 1.2 * args.tokens, args.calls, dtype=int)
    calls = [as_call(call) for call in text_calls(lengths)]
    with tempfile.TemporaryDirectory() as scratch:
        old, new = (synthetic_bundle(Path(scratch, str(seed)), "tiny", seed) for seed in (0, 1))
        report = run_load(old, new, calls, seconds=args.seconds)
    figures = asdict(report) | {"memory_growth": report.memory_growth, "passed": report.passed}
    for name, value in figures.items():
        print(f"{name:22}{value}")
    print(write_result("live_load", {"preset": "tiny", "tokens_a_call": args.tokens, **figures}))
    return 0 if report.passed else 1


if __name__ == "__main__":
    sys.exit(main())
