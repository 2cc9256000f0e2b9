"""One comparison: rival paths, the exact answer, and the least work that gives it."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor

from perf.gpu.timing import time_graphs, time_launches
from perf.workloads import token_sequences
from utterly_runtime.calls.packing import Packed, pack
from utterly_runtime.disk import CACHE_VARIABLE

Path = Callable[[], Tensor]


@dataclass(frozen=True)
class Case:
    graphed: Mapping[str, Path]  # replayed as CUDA graphs: the device's time
    exact: Path
    flops: float = 0
    bytes: float = 0
    launched: Mapping[str, Path] = field(default_factory=dict)  # called from Python: wall time

    def measure(self, ceilings: Mapping[str, float]) -> dict[str, Any]:
        exact = self.exact().double()
        paths = {**self.graphed, **self.launched}
        errors = {name: _relative_error(path(), exact) for name, path in paths.items()}
        times = {**time_graphs(self.graphed), **time_launches(self.launched)}
        floors = (self.flops / ceilings["fp16_tflops"], self.bytes / ceilings["copy_tb_per_s"])
        return {
            "gflop": self.flops / 1e9,
            "megabytes": self.bytes / 1e6,
            "floor_ms": max(floors) / 1e9,
            "paths": {name: {**times[name], "error": errors[name]} for name in paths},
        }


@contextmanager
def fresh_self_checks() -> Iterator[None]:
    """The engines choose anew, and no choice made beside other work reaches the user's cache."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, {CACHE_VARIABLE: folder}):
        yield


def run_once(build: Callable[[], Case]) -> None:
    """Compiles all that a case needs, in a worker that has one core."""
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    case = build()
    for path in (*case.graphed.values(), *case.launched.values()):
        path()
    del case, path
    torch.cuda.empty_cache()


def _relative_error(result: Tensor, exact: Tensor) -> float:
    return float((result.detach().to(exact) - exact).norm() / exact.norm())


def packed_calls(lengths: Sequence[int], vocabulary: int = 2) -> Packed:
    return pack(token_sequences(lengths, vocabulary))


def on_gpu(values: Any) -> Tensor:
    return torch.from_numpy(np.array(values, np.int32)).cuda()
