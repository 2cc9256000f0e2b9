"""Runs the engines' GPU code on CPU tensors, with the kernels in Triton's interpreter."""

from contextlib import nullcontext

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

from tests.conftest import HAS_GPU
from tests.kernels import interpreter
from utterly_models.calls import engine as call_engine
from utterly_models.calls.gpu import candidates
from utterly_models.gpu import device
from utterly_models.tickets import engine as ticket_engine
from utterly_runtime.engines.interface import BatchLimits

if not HAS_GPU:
    interpreter.repair()

BATCH_LIMITS = BatchLimits(tokens=64, sequences=4)


class RehearsedGpu(device.Gpu):
    """It keeps CUDA's hazards: a replay overwrites its last result, and a copy to the host
    holds rubbish until it is waited for. Each timing comes out shorter than the one before."""

    name = description = "rehearsed GPU"
    compiling_threads = 1  # the interpreter is not safe for threads
    timings = 0
    lost = False

    def __init__(self):
        super().__init__(torch.device("cpu"))
        self._copies = []

    def pinned(self, shape, dtype):
        return torch.full(tuple(shape), 2**30 if dtype == torch.int32 else torch.nan, dtype=dtype)

    def copy_to_host(self, tensor):
        staged = self.pinned(tensor.shape, tensor.dtype)
        self._copies.append((staged, tensor.clone()))
        return staged

    def mark(self):
        if self.lost:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        queued, self._copies = self._copies, []
        return lambda: [staged.copy_(values) for staged, values in queued]

    def capture(self, work):
        results = []

        def replay():
            fresh = work()
            if not results:
                results.append(fresh)
            for old, new in zip(tree_leaves(results[0]), tree_leaves(fresh), strict=True):
                old.copy_(new)
            return results[0]

        return replay

    def milliseconds(self, work):
        RehearsedGpu.timings += 1
        return 1 / np.sqrt(RehearsedGpu.timings)

    def _queue(self):
        return nullcontext()


def rehearse(monkeypatch, cache, batch_limits=BATCH_LIMITS):
    """From here on, every torch engine takes the rehearsed GPU, with one size of batch."""
    monkeypatch.setenv("UTTERLY_CACHE", str(cache))
    monkeypatch.setattr(device, "gpu_of", lambda name: RehearsedGpu())
    monkeypatch.setattr(candidates, "_SIZE_DIVISORS", (1,))
    monkeypatch.setattr(call_engine, "GPU_LIMITS", batch_limits)
    monkeypatch.setattr(ticket_engine, "GPU_LIMITS", batch_limits)
