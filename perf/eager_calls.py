"""The call network as it is usually written: `nn.Conv1d` in eager PyTorch, on a padded batch."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from utterly_runtime.calls.architecture import TOWERS, Architecture
from utterly_runtime.calls.heads import Heads
from utterly_runtime.calls.packing import CallOutput, Packed
from utterly_runtime.engines.interface import BatchLimits, Engine, Precision

Weights = Mapping[str, NDArray[Any]]


class _Block(nn.Module):
    def __init__(self, weights: Weights, name: str, dilation: int) -> None:
        super().__init__()
        self.conv1 = _conv(weights, f"{name}.conv1", dilation)
        self.conv2 = _conv(weights, f"{name}.conv2", dilation)
        has_skip = f"{name}.skip.weight" in weights
        self.skip = _conv(weights, f"{name}.skip", 1) if has_skip else nn.Identity()

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        hidden = _masked(self.conv1(x).relu_(), mask)
        return _masked(self.conv2(hidden).relu_().add_(self.skip(x)).relu_(), mask)


class EagerNetwork(nn.Module):
    """Bidirectional only. Weight norm is folded away, and what can be done in place is."""

    def __init__(self, architecture: Architecture, weights: Weights) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.tensor(weights["embedding.weight"], dtype=torch.float32))
        self.layers = nn.ModuleList(
            nn.ModuleList(_Block(weights, f"layers.{index}.{tower}", dilation) for tower in TOWERS)
            for index, dilation in enumerate(architecture.dilations)
        )

    def forward(self, tokens: Tensor, mask: Tensor | None) -> Tensor:
        """tokens [B, T] -> [B, T, features]. The mask [B, 1, T] is needed only with padding."""
        x = _masked(nn.functional.embedding(tokens, self.table).mT.contiguous(), mask)
        for layer in self.layers:
            x = torch.cat([block(x, mask) for block in layer.children()], dim=1)
        return x.mT.contiguous()


class EagerEngine(Engine[Packed, CallOutput]):
    """The peer gets our tokenizer and heads, so only the network differs."""

    def __init__(self, network: EagerNetwork, heads: Heads, batch_limits: BatchLimits) -> None:
        self._network, self._heads, self._batch_limits = network, heads, batch_limits

    @property
    def batch_limits(self) -> BatchLimits:
        return self._batch_limits

    @property
    def precision(self) -> Precision:
        return "fp32"

    def run_all(self, batches: Iterable[Packed]) -> Iterator[CallOutput]:
        """On this thread, whose team of OpenMP threads is already started."""
        return map(self, batches)

    @torch.inference_mode()
    def __call__(self, batch: Packed, /) -> CallOutput:
        lengths = torch.from_numpy(np.diff(batch.offsets))
        tokens = torch.from_numpy(batch.tokens).split(lengths.tolist())
        padded = nn.utils.rnn.pad_sequence(list(tokens), batch_first=True)
        mask = torch.arange(padded.shape[1]) < lengths[:, None, None] if len(tokens) > 1 else None
        features = self._network(padded, mask)
        max_pooled = []
        for row, (first, last) in enumerate(pairwise(batch.offsets)):
            inside = (first <= batch.starts) & (batch.starts < last)
            spans = zip(batch.starts[inside] - first, batch.ends[inside] - first, strict=True)
            max_pooled += [features[row, start:end].amax(0) for start, end in spans]
        return self._heads.output(batch, torch.stack(max_pooled).numpy())


def _conv(weights: Weights, name: str, dilation: int) -> nn.Conv1d:
    outputs, taps, inputs = weights[f"{name}.weight"].shape
    conv = nn.Conv1d(inputs, outputs, taps, padding=(taps - 1) * dilation // 2, dilation=dilation)
    weight, bias = (torch.tensor(weights[f"{name}.{part}"]) for part in ("weight", "bias"))
    conv.load_state_dict({"weight": weight.mT, "bias": bias})
    return conv


def _masked(x: Tensor, mask: Tensor | None) -> Tensor:
    return x if mask is None else x.mul_(mask)
