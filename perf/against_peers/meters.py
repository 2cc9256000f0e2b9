"""Time and peak memory, measured in the same way for every model."""

import ctypes
import gc
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from utterly_runtime.arrays import Float32

PROBE = (190, 90)  # the lengths on which a path's error is measured

_MOST_LAPS = 500


@dataclass(frozen=True)
class Bench:
    """What all the jobs of a run share."""

    device: torch.device
    bundle: Path  # ours
    seconds: float  # of samples, in each turn
    tiny: bool = False
    graphs: Path = Path()  # the folder that keeps the peers' ONNX files

    @property
    def gpu(self) -> bool:
        return self.device.type == "cuda"


def time_laps(work: Callable[[], object], bench: Bench, warmups: int) -> list[float]:
    """Takes samples until the time is spent, and so only one of a path that is slower than that."""

    def lap() -> float:
        start = time.perf_counter()
        work()
        if bench.gpu:
            torch.cuda.synchronize()
        return 1e3 * (time.perf_counter() - start)

    if bench.gpu:
        torch.cuda.synchronize()
    for _ in range(warmups):
        lap()
    milliseconds = [lap()]
    while sum(milliseconds) < 1e3 * bench.seconds and len(milliseconds) < _MOST_LAPS:
        milliseconds.append(lap())
    return milliseconds


def give_back_memory(gpu: bool) -> None:
    gc.collect()
    if gpu:
        torch.cuda.empty_cache()
    else:
        ctypes.CDLL(None).malloc_trim(0)


class Memory:
    """The peak above what the process held when this was made, so weights count and imports do not.

    On a GPU that is torch's allocations. On a CPU it is resident memory, as Linux reports it.
    """

    def __init__(self, bench: Bench) -> None:
        self._gpu = bench.gpu
        self.forget_peak()
        self._before = self._peak()

    def forget_peak(self) -> None:
        """Call this once a model is loaded, since loading is not what is measured."""
        give_back_memory(self._gpu)
        if self._gpu:
            torch.cuda.reset_peak_memory_stats()
        else:
            Path("/proc/self/clear_refs").write_text("5")

    @property
    def peak_mb(self) -> float:
        return (self._peak() - self._before) / 1e6

    def _peak(self) -> int:
        if self._gpu:
            return torch.cuda.max_memory_allocated()
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def relative_error(result: Sequence[Float32], exact: Sequence[Float32]) -> float:
    """Over all of the arrays together: both heads' logits."""
    found, wanted = (np.concatenate(arrays, axis=None) for arrays in (result, exact))
    error = float(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))
    if not np.isfinite(error):
        raise ArithmeticError("the result is not finite")
    return error


@dataclass(frozen=True)
class Trial:
    """One path of one model, loaded and ready to take its turns."""

    work: Callable[[], object]  # one sample
    memory: Memory
    check: Callable[[], Mapping[str, float]]  # the error on the probe, and the model's size
    close: Callable[[], object] = lambda: None
