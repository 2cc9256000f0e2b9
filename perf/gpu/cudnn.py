"""The call network without our kernels, at its best: channels-last cuDNN on one stream of calls.

Calls are joined by gaps as wide as the widest padding, which a mask clears after every conv.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from perf.gpu.cases import on_gpu
from utterly_kernels.conv.kernels.lookup import fold_embedding
from utterly_models.calls.network import CallNetwork
from utterly_runtime.calls.graph import gap_width
from utterly_runtime.calls.packing import Packed


class Stream(NamedTuple):
    tokens: Tensor  # [L]
    mask: Tensor  # bool [L], False in the gaps
    bounds: Tensor  # [S + 1]. A span takes in the gap after it, whose zeros cannot win


def gap_packed(batch: Packed, network: CallNetwork) -> Stream:
    gap, lengths = gap_width(network.architecture), np.diff(batch.offsets)
    positions = np.arange(len(batch.tokens)) + gap * np.repeat(np.arange(len(lengths)), lengths)
    tokens, mask = np.zeros((2, (positions[-1] // 8 + 1) * 8), np.int32)
    tokens[positions], mask[positions] = batch.tokens, 1
    bounds = on_gpu([*positions[batch.starts], len(tokens)])
    return Stream(on_gpu(tokens), on_gpu(mask).bool(), bounds)


@dataclass(frozen=True)
class _FrozenConv:
    """Stands for a `Conv`. Folded into the embedding, its weight is [V, taps, Cout]."""

    weight: Tensor
    bias: Tensor
    dilation: int


class CudnnEncoder:
    """Bidirectional only. It shares the network's parameters until it is frozen."""

    def __init__(self, network: CallNetwork) -> None:
        self._table: Tensor = network.embedding.weight
        self._folded = False
        self._layers: list[list[list[Any]]] = [
            [[block.conv1, block.conv2, block.skip] for block in layer.children()]
            for layer in network.layers
        ]

    @torch.no_grad()
    def frozen(self, *, folded: bool) -> "CudnnEncoder":
        """For inference in fp16. `folded` turns the first convs into lookups, as ours are."""
        for depth, layer in enumerate(self._layers):
            for block in layer:
                for place, conv in enumerate(block):
                    if conv is not None:
                        weight = conv.weight
                        if folded and depth == 0 and place != 1:
                            weight = fold_embedding(self._table, weight, torch.float16)
                        block[place] = _FrozenConv(weight.half(), conv.bias.half(), conv.dilation)
        self._table, self._folded = self._table.half(), folded
        return self

    def __call__(self, stream: Stream) -> Tensor:
        """The utterances' maxima, [S, features]."""
        keep = stream.mask[:, None]
        x = (
            stream.tokens
            if self._folded
            else functional.embedding(stream.tokens, self._table) * keep
        )
        for layer in self._layers:
            towers = []
            for conv1, conv2, skip in layer:
                hidden = _conv(x, conv1, keep).relu() * keep
                residual = x if skip is None else _conv(x, skip, keep)
                towers.append((_conv(hidden, conv2, keep).relu() + residual).relu() * keep)
            x = torch.cat(towers, dim=1)
        return torch.segment_reduce(x, "max", offsets=stream.bounds, unsafe=True)


def _conv(x: Tensor, conv: Any, keep: Tensor) -> Tensor:
    weight = conv.weight
    taps = weight.shape[1]
    padding = (taps - 1) * conv.dilation // 2
    if not x.is_floating_point():
        ids, kept = (functional.pad(t, (padding, padding)) for t in (x, keep[:, 0]))
        rows = [slice(tap * conv.dilation, tap * conv.dilation + len(x)) for tap in range(taps)]
        terms = (weight[ids[r], tap] * kept[r, None] for tap, r in enumerate(rows))
        total: Tensor = sum(terms, start=conv.bias)
        return total
    y = functional.conv2d(
        x[None, None].permute(0, 3, 1, 2),  # [1, Cin, 1, L]
        weight[:, None].permute(0, 3, 1, 2),  # [Cout, Cin, 1, K]
        conv.bias,
        padding=(0, padding),
        dilation=(1, conv.dilation),
    )
    return y.permute(0, 2, 3, 1).flatten(0, 2)
