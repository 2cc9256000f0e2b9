"""Lets a conv skip the positions that no piece depends on, such as half of a live window.

The rows that its wanted outputs read are gathered side by side, its padding among them, and it runs
on those with no padding of its own. The graph works them out from `pieces`.
"""

import numpy as np

from utterly_export.graph_builder import GraphBuilder
from utterly_runtime.calls.architecture import ReceptiveField
from utterly_runtime.calls.graph import PIECES, TOKENS

_ZERO_ROW = np.int32(-1)  # `with_zero_row` puts it last


def pooled_positions(graph: GraphBuilder) -> str:
    """[T]: 1 where a piece has the position, and 0 elsewhere."""
    op = graph.op
    positions = op("Reshape", PIECES, [-1])
    ones = op("Expand", np.float32(1), op("Shape", positions))
    return op("ScatterElements", op("ConstantOfShape", op("Shape", TOKENS)), positions, ones)


def with_zero_row(graph: GraphBuilder, x: str) -> str:
    """[1, n, C] -> [1, n + 1, C]"""
    return graph.op("Pad", x, [0, 0, 0, 0, 1, 0])


class Skipping:
    """One conv's share of the stream. `wanted` is [T], with 1 at each output that is needed."""

    def __init__(
        self, graph: GraphBuilder, is_token: str, wanted: str, padding: ReceptiveField
    ) -> None:
        op = self._op = graph.op
        self._is_token = is_token
        self._padding = padding
        span = sum(padding)
        planes = op("Reshape", wanted, [1, 1, -1])
        read = op("MaxPool", planes, kernel_shape=[span + 1], pads=[span, span])
        read = op("Reshape", read, [-1])  # [left + T + right]
        self._read = op("Reshape", op("NonZero", read), [-1])
        self.inputs_wanted = op("Pad", read, [-padding.left, -padding.right])  # [T]
        before = op("CumSum", graph.cast(read, np.int32), 0, exclusive=1)
        # [T]: each wanted position's row in the conv's output, and some row for any other.
        self.rows = op("Mul", op("Pad", before, [0, -span]), graph.cast(wanted, np.int32))

    def gather(self, x: str, rows: str | None = None) -> str:
        """The conv's input, from an `x` with a zero row. `x` has position t at `rows[t]`, or t."""
        op = self._op
        if rows is None:
            rows = op("CumSum", op("Expand", np.int32(1), op("Shape", TOKENS)), 0, exclusive=1)
        sources = op("Pad", op("Where", self._is_token, rows, _ZERO_ROW), self._padding, _ZERO_ROW)
        return op("Gather", x, op("Gather", sources, self._read), axis=1)

    def output_positions(self) -> str:
        """The position of each row of the conv's output. Unwanted rows lie between the windows."""
        return self._op("Pad", self._read, [0, -sum(self._padding)])
