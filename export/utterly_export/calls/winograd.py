"""The call network in fp32 for a CPU, with Winograd convs in place of direct ones.

Each conv is one gather of rows, which does all its padding and masking, and three matrix products.
"""

from typing import NamedTuple

import numpy as np

from utterly_export.calls.weights import folding_pays, tap_table, with_gap_row
from utterly_export.calls.winograd_layout import PART, PARTS, STEPS, TILE, Tiling
from utterly_export.calls.winograd_transforms import transforms
from utterly_export.graph_builder import GraphBuilder, Weights
from utterly_runtime.calls.architecture import TOWERS, Architecture
from utterly_runtime.calls.graph import PIECES, TOKENS

_MOST_SHORT_TAPS = 5


def macs_per_pair(taps: int) -> float:
    """Multiply-accumulates for each token and pair of channels. A direct conv needs `taps`."""
    outputs = TILE // _parts(taps)
    return len(transforms(outputs, taps).forward) / outputs


def _parts(taps: int) -> int:
    return PARTS if taps <= _MOST_SHORT_TAPS else 1


class _Stream(NamedTuple):
    """Position t holds `values[rows[t]]`. That is zeros in a gap, and at T."""

    values: str
    rows: str


class WinogradNetwork:
    def __init__(self, graph: GraphBuilder, architecture: Architecture, weights: Weights) -> None:
        self._graph = graph
        self._architecture = architecture
        self._weights = weights
        gap = np.array([architecture.vocabulary], np.int32)
        self._tokens = graph.op("Concat", TOKENS, gap, axis=0)

    def max_pooled(self) -> str:
        graph, op = self._graph, self._graph.op
        is_token = op("Less", self._tokens, np.int32(self._architecture.vocabulary))
        tilings = [Tiling(graph, is_token, dilation) for dilation in self._architecture.dilations]
        blocks = self._first_layer(tilings[0])
        for index in range(1, len(tilings)):
            x = _Stream(op("Concat", *blocks, axis=1), tilings[index - 1].rows)
            blocks = self._layer(index, x, tilings[index])
        pieces = op("Gather", tilings[-1].rows, PIECES)
        pooled = (op("ReduceMax", op("Gather", b, pieces), [1], keepdims=0) for b in blocks)
        return op("Concat", *pooled, axis=1)

    def _first_layer(self, tiling: Tiling) -> list[str]:
        op = self._graph.op
        if not folding_pays(self._architecture):
            table = with_gap_row(self._weights["embedding.weight"])
            embedded = self._graph.lookup(table, self._tokens, np.float32)
            return self._layer(0, _Stream(embedded, tiling.positions), tiling)
        blocks = []
        for block in (f"layers.0.{tower}" for tower in TOWERS):
            hidden = op("Relu", self._looked_up(f"{block}.conv1", tiling))
            branch = self._conv(f"{block}.conv2", _Stream(hidden, tiling.rows), tiling)
            blocks.append(op("Relu", op("Add", branch, self._looked_up(f"{block}.skip", tiling))))
        return blocks

    def _layer(self, index: int, x: _Stream, tiling: Tiling) -> list[str]:
        graph, op = self._graph, self._graph.op
        same = op("Gather", x.values, tiling.along_lanes(x.rows, STEPS))
        blocks = []
        for block in (f"layers.{index}.{tower}" for tower in TOWERS):
            hidden = self._conv(f"{block}.conv1", x, tiling)
            branch = self._conv(f"{block}.conv2", _Stream(hidden, tiling.rows), tiling)
            if (weight := self._weights.get(f"{block}.skip.weight")) is not None:
                skip = op("MatMul", same, graph.weight(weight[:, 0].T, np.float32))
                total = op("Add", branch, self._with_bias(f"{block}.skip", skip, tiling))
            else:
                total = op("Add", branch, same)
            # A sum of two ReLUs' outputs needs no third.
            blocks.append(total if index and weight is None else op("Relu", total))
        return blocks

    def _conv(self, conv: str, x: _Stream, tiling: Tiling) -> str:
        """With its bias and its ReLU."""
        graph, op = self._graph, self._graph.op
        weight = self._weights[f"{conv}.weight"]
        outputs, taps, inputs = weight.shape
        parts = _parts(taps)
        forward, filters, inverse = transforms(TILE // parts, taps)
        if parts == 1:
            inverse = inverse[STEPS]
        products, size = forward.shape
        # The file holds the taps, and ONNX Runtime transforms them once, as it loads the graph.
        by_tap = graph.weight(weight.transpose(1, 2, 0).reshape(taps, -1), np.float32)
        gains = op("Reshape", op("MatMul", filters, by_tap), [products, inputs, outputs])

        steps = np.arange(size)[:, None] + PART * np.arange(parts)
        left = self._architecture.padding(taps, tiling.dilation).left
        tiles = op("Gather", x.values, tiling.along_lanes(x.rows, steps, left))
        spectra = op("MatMul", forward, op("Reshape", tiles, [size, -1]))
        mixed = op("MatMul", op("Reshape", spectra, [products, -1, inputs]), gains)
        bias = op("Reshape", self._bias(conv, op("Tile", tiling.is_last, [parts])), [1, -1])
        y = op("Relu", op("Gemm", inverse, op("Reshape", mixed, [products, -1]), bias))
        return op("Reshape", y, [-1, outputs])

    def _looked_up(self, conv: str, tiling: Tiling) -> str:
        """A conv of the embedding, as a sum of rows from a table for each tap."""
        op = self._graph.op
        table = with_gap_row(tap_table(self._weights, conv))  # [V + 1, K, Cout]
        taps = table.shape[1]
        left = self._architecture.padding(taps, tiling.dilation).left
        terms = (
            op("Gather", table[:, tap], tiling.along_lanes(self._tokens, STEPS + tap, left))
            for tap in range(taps)
        )
        return self._with_bias(conv, op("Sum", *terms), tiling)

    def _with_bias(self, conv: str, y: str, tiling: Tiling) -> str:
        op, channels = self._graph.op, len(self._weights[f"{conv}.bias"])
        y = op("Add", op("Reshape", y, [TILE, -1, channels]), self._bias(conv, tiling.is_last))
        return op("Reshape", y, [-1, channels])

    def _bias(self, conv: str, is_last: str) -> str:
        """[lanes, C], with none for the lane that must stay at zero."""
        bias = with_gap_row(self._weights[f"{conv}.bias"][None]).astype(np.float32)
        return self._graph.op("Gather", bias, is_last)
