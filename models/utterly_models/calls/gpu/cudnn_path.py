"""The call network without our kernels: channels-last cuDNN on the gap-packed stream.

The gaps are as wide as the widest padding, and are cleared after every conv.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from utterly_kernels.conv.operands import GAP
from utterly_models.calls.gpu.inputs import Inputs
from utterly_runtime.calls.architecture import TOWERS, Architecture
from utterly_runtime.calls.graph import gap_width


@dataclass(frozen=True)
class CudnnPath:
    architecture: Architecture
    weights: Mapping[str, Tensor]  # named as in a bundle, on the device; gradients reach them

    @property
    def gap(self) -> int:
        return gap_width(self.architecture)

    def __call__(self, inputs: Inputs[Tensor]) -> tuple[Tensor, Tensor]:
        gaps = (inputs.ids == GAP)[:, None]
        x = self.embed(inputs.ids, gaps)
        for layer, dilation in enumerate(self.architecture.dilations):
            blocks = [self._block(f"layers.{layer}.{tower}", x, dilation, gaps) for tower in TOWERS]
            x = torch.cat(blocks, dim=1)
        # Segments must adjoin, so what lies between two spans is pooled too, and dropped.
        bounds = torch.stack([inputs.starts, inputs.ends], dim=1).flatten()
        spans = _max_pooled(x, bounds)[::2].float().contiguous()
        return spans, _max_pooled(spans, inputs.span_offsets)

    def embed(self, ids: Tensor, gaps: Tensor) -> Tensor:
        vectors = functional.embedding(ids.clamp(min=0), self.weights["embedding.weight"])
        return vectors.masked_fill_(gaps, 0)

    def convolve(self, name: str, x: Tensor, dilation: int) -> Tensor:
        weight = self.weights[f"{name}.weight"]
        left, right = self.architecture.padding(weight.shape[1], dilation)
        padding = max(left, right)  # cuDNN pads both ends alike, and the spare rows are cut off
        y = functional.conv2d(
            x[None, None].permute(0, 3, 1, 2),  # [1, Cin, 1, L]
            weight[:, None].permute(0, 3, 1, 2),  # [Cout, Cin, 1, K]
            self.weights[f"{name}.bias"],
            padding=(0, padding),
            dilation=(1, dilation),
        )
        return y.permute(0, 2, 3, 1).flatten(0, 2).narrow(0, padding - left, len(x))

    def _block(self, name: str, x: Tensor, dilation: int, gaps: Tensor) -> Tensor:
        # A fill and not a product, which would let a NaN cross a gap.
        hidden = self.convolve(f"{name}.conv1", x, dilation).masked_fill_(gaps, 0).relu_()
        y = self.convolve(f"{name}.conv2", hidden, dilation).relu_()
        if f"{name}.skip.weight" in self.weights:
            x = self.convolve(f"{name}.skip", x, 1)
        return (y + x).masked_fill_(gaps, 0).relu_()


def _max_pooled(x: Tensor, bounds: Tensor) -> Tensor:
    # `unsafe` leaves out the checks that read `bounds` on the host. No value is below zero.
    return torch.segment_reduce(x, "max", offsets=bounds, unsafe=True, initial=0)
