"""Load that arrives on its own schedule, however slowly the server answers."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from queue import SimpleQueue

import grpc
import numpy as np

from perf.record import quantiles

Send = Callable[[bytes], grpc.Future]  # takes a serialized request

ALL_AT_ONCE = 1e6  # requests a second


@dataclass(frozen=True)
class Run:
    offered_per_s: float
    seconds: float  # from the first arrival to the last answer
    latencies_ms: list[float]  # of the answered requests
    refused: int  # for a full queue

    @property
    def answered_per_s(self) -> float:
        return len(self.latencies_ms) / self.seconds

    def figures(self) -> dict[str, float]:
        return {
            "offered_a_second": self.offered_per_s,  # a setting, so no `_per_s`
            "answered_per_s": self.answered_per_s,
            "refused": self.refused,
            **quantiles(self.latencies_ms),
        }


def arrivals(rate: float, count: int, seed: int = 0) -> list[float]:
    """Poisson arrivals in seconds from the first, given that `count` come at exactly this rate."""
    times = np.sort(np.random.default_rng(seed).uniform(0, count / rate, count))
    return [float(time) for time in times - times[0]]


def offer(
    send: Send,
    requests: Sequence[bytes],
    rate: float,
    count: int,
    p99_ms: float = math.inf,
) -> Run:
    """Sends `requests` in turn, and stops early once the run can no longer meet `p99_ms`.

    Latency counts from when a request was due, so a late sender adds to it.
    """
    finished: SimpleQueue[tuple[float, float, grpc.Future]] = SimpleQueue()
    late = sent = 0

    def finish(due: float, answer: grpc.Future) -> None:
        nonlocal late
        now = time.perf_counter()
        late += 1e3 * (now - due) > p99_ms
        finished.put((due, now, answer))

    start = time.perf_counter()
    for arrival, request in zip(arrivals(rate, count), cycle(requests)):
        if late > math.ceil(count / 100):
            break
        time.sleep(max(start + arrival - time.perf_counter(), 0))
        answer = send(request)
        answer.add_done_callback(partial(finish, start + arrival))
        sent += 1

    latencies, last = [], start
    # All of them first: a failure closes the channel, and cancelling the rest can crash the server.
    for due, last, answer in [finished.get() for _ in range(sent)]:
        if answer.code() != grpc.StatusCode.UNAVAILABLE or "queue" not in answer.details():
            answer.result()  # any other failure ends the benchmark
            latencies.append(1e3 * (last - due))
    return Run(rate, last - start, latencies, sent - len(latencies))
