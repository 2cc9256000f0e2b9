"""The interface of every engine, for calls and for tickets: a packed batch in, logits out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Generic, Literal, Protocol, TypeVar

from utterly_runtime.arrays import Int32

Precision = Literal["fp32", "fp16", "int8"]


class PackedBatch(Protocol):
    @property
    def offsets(self) -> Int32:
        """Where each of B sequences starts, and where the last one ends: [B + 1]."""


Batch = TypeVar("Batch", bound=PackedBatch)
Output = TypeVar("Output")
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class BatchLimits:
    """The most that one run of an engine takes."""

    tokens: int
    sequences: int

    def batches(
        self, items: Iterable[Item], tokens_in: Callable[[Item], int]
    ) -> Iterator[list[Item]]:
        """Groups items, in order and lazily. One past the token limit is a batch by itself."""
        batch: list[Item] = []
        tokens = 0
        for item in items:
            size = tokens_in(item)
            if batch and (tokens + size > self.tokens or len(batch) == self.sequences):
                yield batch
                batch, tokens = [], 0
            batch.append(item)
            tokens += size
        if batch:
            yield batch


class Engine(ABC, Generic[Batch, Output]):
    """Runs a network on batches within its limits. Threads may share one."""

    @property
    @abstractmethod
    def batch_limits(self) -> BatchLimits: ...

    @property
    @abstractmethod
    def precision(self) -> Precision: ...

    @abstractmethod
    def __call__(self, batch: Batch, /) -> Output:
        """The output's arrays are the caller's to keep and to change."""

    def run_all(self, batches: Iterable[Batch]) -> Iterator[Output]:
        """Each batch's output, in order.

        The next batch is drawn, and the last output is used, while the network runs.
        """
        return overlapped(self, batches)


def overlapped(
    run: Callable[[Item], Result],
    items: Iterable[Item],
    wait: Callable[[Callable[[], Result]], Result] = lambda result: result(),
) -> Iterator[Result]:
    """`map(run, items)`, with `run` on another thread and one item ahead.

    Whatever holds this thread up goes through `wait`, which may time it.
    """
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2:  # nothing to overlap, and a thread would add to a lone request's latency
        yield from (wait(partial(run, item)) for item in first)
        return
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run, first.pop(0))
        for item in chain(first, items):
            ahead = thread.submit(run, item)
            yield wait(running.result)
            running = ahead
        yield wait(running.result)
