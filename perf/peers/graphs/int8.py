"""The linear layers and the embeddings in int8, in two ways. Weights have a scale for each output.

They keep to the range that ours do, in which no CPU's sums overflow.
"""

from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray
from torch import nn

from perf.peers.graphs.builder import PeerGraph, values
from utterly_export.calls.int8 import WEIGHT_LIMIT
from utterly_runtime.arrays import Float32

_MIDDLE = np.uint8(128)


def _rounded(rows: Float32, limit: int) -> tuple[NDArray[np.int8], Float32]:
    """The rows in whole steps, and each row's step."""
    steps = np.maximum(np.abs(rows).max(axis=1), np.finfo(np.float32).eps) / np.float32(limit)
    return np.rint(rows / steps[:, None]).astype(np.int8), steps


class _Int8Graph(PeerGraph):
    def embed(self, tokens: str, table: nn.Embedding) -> str:
        rows, steps = _rounded(values(table.weight), 127)
        found = self.cast(self.op("Gather", rows, tokens), np.float32)
        return self.op("Mul", found, self.op("Gather", steps[:, None], tokens))


class DynamicGraph(_Int8Graph):
    """Each input is scaled by its own range. It is the kind that ONNX Runtime advises for BERT."""

    def __init__(self) -> None:
        super().__init__()
        # Queries, keys and values share one input.
        self._quantized = cache(lambda x: self.op_with_outputs(3, "DynamicQuantizeLinear", x))

    def _product(self, x: str, weight: Float32, bias: Float32 | None) -> str:
        (x, scale, zero), (rows, steps) = self._quantized(x), _rounded(weight, WEIGHT_LIMIT)
        added = () if bias is None else ("", bias)
        return self.fused("MatMulIntegerToFloat", x, rows.T, scale, steps, zero, *added)


class RangesGraph(PeerGraph):
    """In fp32. It notes the largest magnitude that goes into each linear layer and comes out."""

    def __init__(self) -> None:
        super().__init__()
        self._largest: list[str] = []

    def _product(self, x: str, weight: Float32, bias: Float32 | None) -> str:
        y = super()._product(x, weight, bias)
        self._largest += [self.op("ReduceMax", self.op("Abs", each)) for each in (x, y)]
        return y

    def ranges(self) -> str:
        """[layers, 2]"""
        return self.op("Reshape", self.op("Concat", *self._largest, axis=0), [-1, 2])


class StaticGraph(_Int8Graph):
    """Scales are fixed by calibration, and a layer is a conv of one tap, on our convs' kernel."""

    def __init__(self, ranges: Iterable[Float32]) -> None:
        super().__init__()
        self._ranges = iter(ranges)  # a `RangesGraph`'s
        self._quantized = cache(lambda x, scale: self.op("QuantizeLinear", x, scale, _MIDDLE))

    def _product(self, x: str, weight: Float32, bias: Float32 | None) -> str:
        scale_in, scale_out = next(self._ranges) / np.float32(127)
        rows, steps = _rounded(weight, WEIGHT_LIMIT)
        added = () if bias is None else (np.rint(bias / steps / scale_in).astype(np.int32),)
        y = self.fused(
            "QLinearConv",
            *(self._quantized(x, scale_in), scale_in, _MIDDLE),
            *(rows[:, :, None], steps, np.int8(0)),
            *(scale_out, _MIDDLE),
            *added,
            channels_last=1,
        )
        return self.op("DequantizeLinear", y, scale_out, _MIDDLE)
