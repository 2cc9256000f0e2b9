"""One trial of a kernel or a whole path: whether it is right on this GPU, and how fast."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import torch
from torch import Tensor

from utterly_models.gpu.device import Gpu
from utterly_runtime.errors import SetupError

Family = Literal["cudnn", "triton"]

WHOLE = "whole network"
# One kernel in fp16 rounds its inputs, its weights and its result, each by up to 5e-4.
KERNEL_LIMIT = 3e-3
WHOLE_LIMIT = 1e-2

_LONGEST_FAILURE = 200


@dataclass(frozen=True)
class Trial:
    path: str
    tokens: int  # it speaks for batches of up to so many
    part: str = WHOLE  # or a kernel with its shape
    tile: str = ""
    kernels: dict[str, str] = field(default_factory=dict)  # a whole path's parts, and their tiles
    error: float | None = None
    milliseconds: float | None = None
    failure: str = ""  # why it gave no result
    transient: bool = False  # the machine failed, as with a full disk, and the path may be right

    @property
    def limit(self) -> float:
        return WHOLE_LIMIT if self.part == WHOLE else KERNEL_LIMIT

    @property
    def right(self) -> bool:
        return self.error is not None and self.error <= self.limit

    @property
    def fault(self) -> str:
        cause = self.failure or f"an error of {self.error:.1e}, where the limit is {self.limit:.0e}"
        return f"{self.path}, {self.part}: {cause}"


class Candidates(ABC):
    """The ways to run networks of one shape.

    They are tried with seeded weights of their own, so that a verdict holds for every such bundle.
    """

    def __init__(self, gpu: Gpu, shapes: str) -> None:
        self.gpu, self.shapes = gpu, shapes

    @abstractmethod
    def trials(self, family: Family) -> Iterator[Trial]: ...


class GpuLostError(Exception):
    """A trial, such as one with an illegal access, left CUDA unusable in this process."""

    def __init__(self, trial: Trial) -> None:
        super().__init__(trial.fault)
        self.trial = trial


def attempt(trial: Trial, gpu: Gpu, run: Callable[[], tuple[float, Callable[[], object]]]) -> Trial:
    """Fills in `trial`. `run` gives the error, and the work to time."""
    try:
        gpu.release_memory()
        error, work = run()
        trial = replace(trial, error=error)
        return replace(trial, milliseconds=gpu.milliseconds(work)) if trial.right else trial
    except torch.OutOfMemoryError as cause:  # says nothing of the path, so it must not be cached
        raise SetupError(f"the {gpu.name} has too little free memory for this model") from cause
    except Exception as cause:
        words = " ".join(f"{type(cause).__name__}: {cause}".split())
        transient = isinstance(cause, OSError) or "ALLOC_FAILED" in words  # cuDNN's or cuBLAS's
        failed = replace(trial, error=None, failure=words[:_LONGEST_FAILURE], transient=transient)
    try:
        gpu.mark()()
    except RuntimeError as cause:
        raise GpuLostError(failed) from cause
    return failed


def fastest(trials: Iterable[Trial]) -> Trial | None:
    """Of those that are right."""
    right = (trial for trial in trials if trial.right)
    return min(right, key=lambda trial: trial.milliseconds or 0, default=None)


def largest_error(actual: Tensor, exact: Tensor) -> float:
    """Over the largest exact value, so that one wrong element shows. NaN counts as infinite."""
    if actual.shape != exact.shape:
        raise ValueError(f"the result is {list(actual.shape)}, not {list(exact.shape)}")
    if not exact.numel():
        return 0.0
    error = float((actual.float() - exact).abs_().max() / exact.abs().max())
    return math.inf if math.isnan(error) else error
