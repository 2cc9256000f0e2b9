"""Tells the host's own work from the network's."""

import time
from collections.abc import Callable, Iterable, Iterator

from utterly_runtime.engines.interface import Batch, BatchLimits, Engine, Output, Precision


class TimedEngine(Engine[Batch, Output]):
    """Runs another engine with no overlap, so that all the time outside it is the host's."""

    def __init__(self, engine: Engine[Batch, Output]) -> None:
        self._engine = engine
        self._seconds = 0.0

    @property
    def batch_limits(self) -> BatchLimits:
        return self._engine.batch_limits

    @property
    def precision(self) -> Precision:
        return self._engine.precision

    def __call__(self, batch: Batch, /) -> Output:
        start = time.perf_counter()
        output = self._engine(batch)
        self._seconds += time.perf_counter() - start
        return output

    def run_all(self, batches: Iterable[Batch]) -> Iterator[Output]:
        return map(self, batches)

    def seconds_outside(self, work: Callable[[], object]) -> float:
        self._seconds, start = 0.0, time.perf_counter()
        work()
        return time.perf_counter() - start - self._seconds
