"""The call network in static int8, for ONNX Runtime on a CPU.

Activations are uint8 and channels-last from the lookup to the pooling: nothing is converted or
transposed between convs, and each ReLU is the clamp at a zero point of 0. The scales are fixed by
calibration, so a result never depends on its batch.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterly_export.calls.calibration import activation_ranges
from utterly_export.calls.skipping import Skipping, pooled_positions, with_zero_row
from utterly_export.calls.weights import folding_pays, tap_table, with_gap_row
from utterly_export.graph_builder import GraphBuilder, Weights
from utterly_runtime.arrays import Float32
from utterly_runtime.calls.architecture import TOWERS, Architecture
from utterly_runtime.calls.graph import MAX_POOLED, PIECE, PIECES, TOKENS, GapEncoder
from utterly_runtime.calls.packing import CPU_LIMITS, SpannedTokens

# Without VNNI, x86 adds each pair of products in int16, which 2 x 255 x 64 just fits. So every CPU
# gives the results that were scored when the bundle was made.
WEIGHT_LIMIT = 64

_ORT = "com.microsoft"
_AS_IS = (np.float32(1), np.uint8(0))  # a scale and a zero point
_SIGNED_ZERO = 128
_TINY = 1e-12  # stands in for the range of what is all zeros


def int8_call_graph(
    architecture: Architecture, weights: Weights, calibration: Sequence[SpannedTokens]
) -> bytes:
    graph = GraphBuilder()
    ranges = activation_ranges(architecture, weights, calibration)
    max_pooled = _Int8Network(graph, architecture, weights, ranges).max_pooled()
    return graph.serialize(GapEncoder(architecture, CPU_LIMITS).signature, {MAX_POOLED: max_pooled})


@dataclass(frozen=True)
class _Quantized:
    """A uint8 tensor [1, T, C] that stands for `(tensor - zero) * scale`."""

    tensor: str
    scale: Float32  # one for all channels, or [C]
    zero: int = 0
    rows: str | None = None  # [T]: each position's row, where some were skipped

    @property
    def operands(self) -> tuple[str, Float32, np.uint8]:
        return self.tensor, self.scale, np.uint8(self.zero)


class _Int8Network:
    def __init__(
        self,
        graph: GraphBuilder,
        architecture: Architecture,
        weights: Weights,
        ranges: Mapping[str, float],
    ) -> None:
        self._graph = graph
        self._architecture = architecture
        self._weights = weights
        self._ranges = ranges
        self._is_token = graph.op("Less", TOKENS, np.int32(architecture.vocabulary))
        mask = graph.cast(self._is_token, np.uint8)
        self._mask = graph.op("Unsqueeze", mask, [0, 2])  # [1, T, 1]

    def max_pooled(self) -> str:
        graph = self._graph
        folded = folding_pays(self._architecture)
        x = None if folded else self._lookup(self._float("embedding.weight"))
        *earlier, last = enumerate(self._architecture.dilations)
        for index, dilation in earlier:
            blocks = [self._block(f"layers.{index}", tower, x, dilation) for tower in TOWERS]
            joined = graph.op("Concat", *(block.tensor for block in blocks), axis=2)
            x = replace(blocks[0], tensor=joined)
            if index + 1 < len(earlier):  # the last layer's gathers leave the gaps out
                x = self._masked(x)
        index, dilation = last
        if x is None or x.zero:  # the only layer: its input has no row of plain zeros
            blocks = [self._block(f"layers.{index}", tower, x, dilation) for tower in TOWERS]
        else:
            x = replace(x, tensor=with_zero_row(graph, x.tensor))
            blocks = [self._last_block(f"layers.{index}", tower, x, dilation) for tower in TOWERS]
        pooled = graph.op("Concat", *map(self._pool, blocks), axis=2)
        return graph.op("DequantizeLinear", graph.op("Squeeze", pooled, [0]), blocks[0].scale)

    def _pool(self, x: _Quantized) -> str:
        """[1, T, C] -> [1, N, C]. In uint8, ReduceMax takes ten times as long."""
        op = self._graph.op
        pieces = op("Reshape", PIECES, [-1])
        rows = op("Gather", x.tensor, op("Gather", x.rows, pieces) if x.rows else pieces, axis=1)
        return op("NhwcMaxPool", rows, domain=_ORT, kernel_shape=[PIECE], strides=[PIECE])

    def _block(self, layer: str, tower: str, x: _Quantized | None, dilation: int) -> _Quantized:
        block = f"{layer}.{tower}"
        hidden = self._masked(self._conv(f"{block}.conv1", x, dilation))
        return self._sum(layer, block, self._conv(f"{block}.conv2", hidden, dilation), x)

    def _last_block(self, layer: str, tower: str, x: _Quantized, dilation: int) -> _Quantized:
        """`_block` on just the positions that are pooled. It is most of the network's work."""
        graph, block = self._graph, f"{layer}.{tower}"
        taps = self._weights[f"{block}.conv1.weight"].shape[1]
        padding = self._architecture.padding(taps, dilation)
        second = Skipping(graph, self._is_token, pooled_positions(graph), padding)
        first = Skipping(graph, self._is_token, second.inputs_wanted, padding)

        read = replace(x, tensor=first.gather(x.tensor))
        hidden = self._conv(f"{block}.conv1", read, dilation, padded=False)
        read = replace(
            hidden, tensor=second.gather(with_zero_row(graph, hidden.tensor), first.rows)
        )
        branch = self._conv(f"{block}.conv2", read, dilation, padded=False)
        same = replace(x, tensor=graph.op("Gather", x.tensor, second.output_positions(), axis=1))
        return replace(self._sum(layer, block, branch, same), rows=second.rows)

    def _sum(self, layer: str, block: str, branch: _Quantized, x: _Quantized | None) -> _Quantized:
        if x is None or f"{block}.skip.weight" in self._weights:
            x = self._conv(f"{block}.skip", x, 1, relu=False)
        scale = _scale(self._ranges[layer], 255)
        total = self._graph.op(
            "QLinearAdd", *branch.operands, *x.operands, scale, np.uint8(0), domain=_ORT
        )
        return _Quantized(total, scale)

    def _conv(
        self,
        conv: str,
        x: _Quantized | None,
        dilation: int,
        *,
        relu: bool = True,
        padded: bool = True,
    ) -> _Quantized:
        """With no `x`, the conv of the tokens' embeddings, read from a table."""
        weight = self._float(f"{conv}.weight")  # [Cout, K, Cin]
        channels, taps, _ = weight.shape
        left, right = self._architecture.padding(taps, dilation) if padded else (0, 0)
        geometry: dict[str, Any] = {"dilations": [dilation], "pads": [left, right]}
        if x is None:
            # Tap k of token t is row t * K + k, so a strided depthwise conv sums an output's taps.
            x, weight = self._taps(conv), np.ones((channels, taps, 1), np.float32)
            geometry = {
                "group": channels,
                "strides": [taps],
                "dilations": [dilation * taps + 1],
                "pads": [left * taps, right * taps],
            }
            weight *= x.scale[:, None, None]
        else:
            weight *= x.scale
        bias = self._float(f"{conv}.bias")
        # The second bound keeps the bias of a channel with next to no weights inside int32.
        steps = np.maximum(
            _scale(np.abs(weight).max(axis=(1, 2)), WEIGHT_LIMIT), _scale(np.abs(bias), 2**30)
        )
        zero = 0 if relu else _SIGNED_ZERO
        scale = _scale(self._ranges[conv], 255 - zero)
        y = self._graph.op(
            "QLinearConv",
            *replace(x, scale=np.array(1, np.float32)).operands,  # the weights carry its scale
            np.rint(weight / steps[:, None, None]).astype(np.int8).transpose(0, 2, 1),
            steps,
            np.int8(0),
            scale,
            np.uint8(zero),
            np.rint(bias / steps).astype(np.int32),
            domain=_ORT,
            channels_last=1,
            **geometry,
        )
        return _Quantized(y, scale, zero)

    def _taps(self, conv: str) -> _Quantized:
        """What each token gives through each tap, [1, T * K, Cout]."""
        table = tap_table(self._weights, conv)
        _, taps, channels = table.shape
        scale = _scale(np.abs(table).max(axis=(0, 1)), 127)
        rows = self._lookup(table.reshape(-1, taps * channels), np.tile(scale, taps))
        return _Quantized(
            self._graph.op("Reshape", rows.tensor, [1, -1, channels]), scale, rows.zero
        )

    def _lookup(self, table: Float32, scale: Float32 | None = None) -> _Quantized:
        if scale is None:
            scale = _scale(np.abs(table).max(), 127)
        stored = (np.rint(with_gap_row(table) / scale) + _SIGNED_ZERO).astype(np.uint8)
        rows = self._graph.op("Gather", stored, self._graph.op("Unsqueeze", TOKENS, [0]))
        return _Quantized(rows, scale, _SIGNED_ZERO)

    def _masked(self, x: _Quantized) -> _Quantized:
        masked = self._graph.op(
            "QLinearMul", x.tensor, *_AS_IS, self._mask, *_AS_IS, *_AS_IS, domain=_ORT
        )
        return replace(x, tensor=masked)

    def _float(self, name: str) -> Float32:
        return self._weights[name].astype(np.float32)


def _scale(largest: float | NDArray[Any], levels: int) -> Float32:
    return np.asarray(np.maximum(largest, _TINY) / levels, np.float32)
