"""Everything that only CUDA can do for an engine: pinned memory, events, graphs and timing."""

import ctypes
import gc
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch
from numpy.typing import NDArray
from torch import Tensor

Result = TypeVar("Result")

_RUNS_A_ROUND = 4
_FEWEST_ROUNDS = 3
_MILLISECONDS_OF_ROUNDS = 20  # long enough for an idle GPU to raise its clock

# torch allows a process one capture at a time.
_CAPTURING = threading.Lock()


def gpu_of(device: str) -> "Gpu | None":
    return Gpu(torch.device(device)) if torch.device(device).type == "cuda" else None


class Gpu:
    """All work is queued on the device's default stream, so it runs in the order that it came."""

    compiling_threads = min(os.cpu_count() or 1, 16)

    def __init__(self, device: torch.device) -> None:
        # What every path's weights and activations are like. It also fixes the device's index.
        self.like = torch.empty(0, dtype=torch.float16, device=device)
        self.device = self.like.device
        self._graphs: weakref.WeakSet[torch.cuda.CUDAGraph] = weakref.WeakSet()
        self._capture_stream: torch.cuda.Stream | None = None

    @property
    def name(self) -> str:
        return torch.cuda.get_device_name(self.device)

    @property
    def description(self) -> str:
        """The model and the driver. Slices of one model differ in their multiprocessors."""
        count = torch.cuda.get_device_properties(self.device).multi_processor_count
        return f"{self.name}, {count} multiprocessors, driver {_driver_version()}"

    @contextmanager
    def working(self) -> Iterator[None]:
        """Whatever queues work does so in here, whichever stream and modes its caller has set."""
        with self._queue(), torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            yield

    def upload(self, array: NDArray[Any]) -> Tensor:
        staged = self.pinned(array.shape, getattr(torch, array.dtype.name))
        staged.numpy()[...] = array
        return staged.to(self.device, non_blocking=True)

    def download(self, tensors: Sequence[Tensor]) -> Callable[[], list[NDArray[Any]]]:
        """Queues the copies, and returns a function that waits for them."""
        staged = [self.copy_to_host(tensor) for tensor in tensors]
        wait = self.mark()

        def arrays() -> list[NDArray[Any]]:
            wait()
            # Copies, since results may be kept for long and pinned memory is scarce.
            return [tensor.numpy().copy() for tensor in staged]

        return arrays

    def copy_to_host(self, tensor: Tensor) -> Tensor:
        """The result is not to be read before a later `mark` has been waited for."""
        return self.pinned(tensor.shape, tensor.dtype).copy_(tensor, non_blocking=True)

    def pinned(self, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        """torch pools these, and gives one out again only when its queued copies have run."""
        return torch.empty(tuple(shape), dtype=dtype, device="cpu", pin_memory=True)

    def mark(self) -> Callable[[], None]:
        """Returns a function that waits for the work queued so far, and for none after it."""
        event = torch.cuda.Event()
        event.record(torch.cuda.default_stream(self.device))
        return event.synchronize

    def capture(self, work: Callable[[], Result]) -> Callable[[], Result]:
        """`work` as a CUDA graph, whose every replay returns the same tensors, filled anew.

        The graphs share their memory, so queue each use of a result before any other replay.
        """
        # A stream of its own: other threads record events on the default one at any time.
        stream = self._capture_stream = self._capture_stream or torch.cuda.Stream(self.device)
        queue = torch.cuda.default_stream(self.device)
        # `torch.cuda.graph` would wait for the whole device, and keep its stream after a failure.
        with _CAPTURING, torch.cuda.stream(stream):
            stream.wait_stream(queue)
            try:
                work()  # compiles kernels and makes cuDNN's plans, which a capture must not
            finally:
                stream.synchronize()
            # torch refuses a pool whose graphs have all gone, so a living one lends its own.
            lender, graph = next(iter(self._graphs), None), torch.cuda.CUDAGraph()
            pool = None if lender is None else lender.pool()
            with _no_garbage_collection():
                graph.capture_begin(pool, capture_error_mode="thread_local")
                try:
                    result = work()
                finally:
                    graph.capture_end()
        queue.wait_stream(stream)
        self._graphs.add(graph)
        return _Replay(graph, work, result)

    def milliseconds(self, work: Callable[[], object]) -> float:
        """The least over several rounds, as other users of the GPU can only add to it."""
        rounds: list[float] = []
        while len(rounds) < _FEWEST_ROUNDS or sum(rounds) < _MILLISECONDS_OF_ROUNDS:
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            start.record()
            for _ in range(_RUNS_A_ROUND):
                work()
            end.record()
            end.synchronize()
            rounds.append(start.elapsed_time(end))
        return min(rounds) / _RUNS_A_ROUND

    def release_memory(self) -> None:
        """Frees what warm-ups and dropped graphs have left, which a capture cannot do itself."""
        with _CAPTURING:
            torch.cuda.empty_cache()

    def _queue(self) -> AbstractContextManager[object]:
        # This makes the stream's device the current one too.
        return torch.cuda.stream(torch.cuda.default_stream(self.device))


@dataclass(frozen=True)
class _Replay(Generic[Result]):
    graph: torch.cuda.CUDAGraph
    work: Callable[[], Result]  # holds the tensors that the graph reads
    result: Result

    def __call__(self) -> Result:
        self.graph.replay()
        return self.result


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """A graph that is freed during a capture spoils it."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _driver_version() -> str:
    """The CUDA release that the driver is for, and on Linux the driver's own."""
    driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    release = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(release))
    try:
        module = Path("/proc/driver/nvidia/version").read_text().partition("\n")[0]
    except OSError:
        module = ""
    return f"{release.value} {module}".strip()
