"""How the Winograd graph lays a layer's tokens out in rows. The graph works it out from T.

The stream is dealt out to lanes. A lane is one tile: TILE tokens that lie one dilation apart. Rows
are [TILE, lanes], so a transform along the tiles is a single matrix product. The last lane holds no
token and is kept at zero; gaps and padding are read from it.
"""

import numpy as np
from numpy.typing import ArrayLike

from utterly_export.graph_builder import GraphBuilder

TILE = 24
PARTS = 3  # a short kernel takes a tile in parts
PART = TILE // PARTS

# The step along its lane that each of the TILE rows has: [PART, PARTS], flattened.
STEPS = np.arange(TILE).reshape(PARTS, PART).T.ravel()

_ZERO, _ONE = np.int32(0), np.int32(1)
_FAR_BEFORE = np.int32(-(2**30))


class Tiling:
    def __init__(self, graph: GraphBuilder, is_token: str, dilation: int) -> None:
        """`is_token` is [T + 1], for each position and the one past the end."""
        op = self._op = graph.op
        self.dilation = dilation
        count = graph.length(is_token)
        self._end = op("Sub", count, _ONE)
        # Each `span` of positions fills `step` lanes.
        span, step = np.int32(TILE * dilation), np.int32(dilation)

        def regrouped(numbers: str, period: np.int32, new_period: np.int32) -> str:
            periods = op("Mul", op("Div", numbers, period), new_period)
            return op("Add", periods, op("Mod", numbers, step))

        last = op("Mul", op("Div", op("Add", self._end, span - _ONE), span), step)
        lanes = op("Add", last, _ONE)
        lane = op("Range", _ZERO, lanes, _ONE)
        is_last = op("Equal", lane, last)
        self._origins = op("Where", is_last, _FAR_BEFORE, regrouped(lane, step, span))
        self.is_last = graph.cast(is_last, np.int32)  # [lanes]

        self.positions = op("Range", _ZERO, count, _ONE)
        steps = op("Div", op("Mod", self.positions, span), step)
        in_tile = op("Gather", np.argsort(STEPS).astype(np.int32), steps)
        rows = op("Add", op("Mul", in_tile, lanes), regrouped(self.positions, span, step))
        self.rows = op("Where", is_token, rows, last)  # [T + 1], each position's

    def along_lanes(self, values: str, steps: ArrayLike, left: int = 0) -> str:
        """`values` [T + 1] at each step along each lane, `left` positions back: [steps * lanes].

        All that lies outside the stream takes the last value.
        """
        op = self._op
        shifts = np.asarray(steps, np.int32).reshape(-1, 1) * self.dilation - left
        positions = op("Reshape", op("Add", self._origins, shifts), [-1])
        before = op("Less", positions, _ZERO)
        return op("Gather", values, op("Where", before, self._end, op("Min", positions, self._end)))
