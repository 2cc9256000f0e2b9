"""The torch engine for calls: a proven path as CUDA graphs on a GPU, or plain torch on a CPU."""

import threading
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from utterly_models.calls.gpu.candidates import CallCandidates
from utterly_models.calls.gpu.paths import Paths
from utterly_models.calls.gpu.runner import Runner
from utterly_models.calls.network import CallNetwork, Weights
from utterly_models.calls.reference import reference_output
from utterly_models.gpu.device import Gpu
from utterly_models.gpu.engine import LaunchingEngine
from utterly_models.gpu.proof import open_proven
from utterly_models.gpu.trials import Trial
from utterly_runtime.calls.architecture import Architecture
from utterly_runtime.calls.packing import (
    CPU_LIMITS,
    GPU_LIMITS,
    CallOutput,
    Packed,
    SpannedTokens,
    pack,
)
from utterly_runtime.errors import InputError


class TorchEngine(LaunchingEngine[Packed, CallOutput]):
    def __init__(
        self, architecture: Architecture, weights: Weights, device: str, name: str = "torch"
    ) -> None:
        super().__init__(device, name, CPU_LIMITS, GPU_LIMITS)
        self._architecture = architecture
        self._lock = threading.Lock()
        if gpu := self._gpu:
            candidates = self.candidates(architecture, weights, gpu)
            self._runners = open_proven(candidates, name, partial(self._open, weights, gpu))
        else:
            self._network = CallNetwork.from_weights(architecture, weights)

    @staticmethod
    def candidates(architecture: Architecture, weights: Weights, gpu: Gpu) -> CallCandidates:
        return CallCandidates(architecture, weights, gpu, GPU_LIMITS)

    def launch(self, batch: Packed) -> Callable[[], CallOutput]:
        self._check(batch)
        with self._lock:
            if self._gpu is None:
                output = reference_output(self._network, batch)
                return lambda: output
            size = min(size for size in self._runners if len(batch.tokens) <= size)
            with self._gpu.working():
                return self._runners[size].launch(batch)

    def _check(self, batch: Packed) -> None:
        """On a GPU, an index out of range would end the process's use of it."""
        vocabulary, sequences = self._architecture.vocabulary, len(batch.offsets) - 1
        if not 0 <= batch.tokens.min() <= batch.tokens.max() < vocabulary:
            raise InputError(f"a token lies outside the vocabulary of {vocabulary}")
        if len(batch.tokens) > self.batch_limits.tokens or sequences > self.batch_limits.sequences:
            raise InputError(f"the batch is larger than the engine's {self.batch_limits}")
        rows = len(batch.starts) + sequences
        if len(batch.kept) and not 0 <= batch.kept.min() <= batch.kept.max() < rows:
            raise InputError(f"a kept row lies outside the batch's {rows}")

    def _open(self, weights: Weights, gpu: Gpu, chosen: Mapping[int, Trial]) -> dict[int, Runner]:
        paths, runners = Paths(self._architecture, weights, gpu.like), {}
        # Each path's kernels load now and not during a request. The largest graph comes first,
        # so that the others fit in its memory.
        for size in sorted(chosen, reverse=True):
            runner = runners[size] = Runner(
                paths.open(chosen[size]), paths.heads, gpu, self.batch_limits
            )
            length = size // self.batch_limits.sequences or 1
            sequence = SpannedTokens(np.zeros(length, np.int32), np.array([0, length], np.int32))
            runner.graph(runner.bucket(pack([sequence] * (size // length))))
        return runners
