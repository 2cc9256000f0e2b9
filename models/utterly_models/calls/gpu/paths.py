"""The ways to run one call network on a GPU, by name."""

from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import torch
from torch import Tensor

from utterly_models.calls.gpu.cudnn_path import CudnnPath
from utterly_models.calls.gpu.heads import Heads
from utterly_models.calls.gpu.inputs import Inputs
from utterly_models.calls.network import Weights
from utterly_models.gpu.trials import Trial
from utterly_runtime.calls.architecture import Architecture

if TYPE_CHECKING:
    from utterly_models.calls.gpu.kernel_path import KernelPath

CUDNN, PACKED, STREAM = "cudnn", "triton_packed", "triton_stream"
POOLED = "_pooled"  # ends the name of a path that pools in its last conv


class CallPath(Protocol):
    @property
    def gap(self) -> int:
        """How many rows it needs between sequences."""

    def __call__(self, inputs: Inputs[Tensor]) -> tuple[Tensor, Tensor]:
        """The max-pooled features of each span and of each sequence's spans, in fp32."""


class Paths:
    """Puts a family's weights on the device when one of its paths is first asked for."""

    def __init__(self, architecture: Architecture, weights: Weights, like: Tensor) -> None:
        self._architecture, self._weights, self._like = architecture, weights, like
        self.heads = Heads(weights, architecture.features, like.device)

    def open(self, trial: Trial) -> CallPath:
        """The very path that was tried."""
        if trial.path == CUDNN:
            return self.cudnn
        return self.on_kernels(trial.path).tiled(trial.tokens, trial.kernels)

    def on_kernels(self, name: str) -> "KernelPath":
        return self._kernels.augmented(gapped=name.startswith(STREAM), pooled=name.endswith(POOLED))

    @cached_property
    def cudnn(self) -> CudnnPath:
        weights = {
            name: torch.asarray(weight, device=self._like.device, copy=True).to(self._like)
            for name, weight in self._weights.items()
        }
        return CudnnPath(self._architecture, weights)

    @cached_property
    def _kernels(self) -> "KernelPath":
        from utterly_models.calls.gpu.kernel_path import KernelPath  # needs triton

        return KernelPath.load(self._architecture, self._weights, self._like)
