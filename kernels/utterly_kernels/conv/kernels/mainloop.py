"""A conv tile's matrix products: one flat loop over taps and channel blocks.

A tile is `rows` tokens by `columns + extra_columns` outputs; the second accumulator lets it fit 48,
96 or 192 outputs exactly. A TMA descriptor reads zeros outside its tensor.
"""

import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from utterly_kernels.conv.shapes import ConvShape
from utterly_kernels.conv.tiles import ConvTile


@triton.jit
def _weight_block(
    weight, descriptor, tap, depth, column, CONV: tl.constexpr, DEPTH: tl.constexpr, N: tl.constexpr
):
    """[DEPTH, N] of one tap's matrix."""
    if descriptor is not None:
        if CONV.transposed:
            block = descriptor.load([depth, tap * CONV.outputs + column])
        else:
            block = descriptor.load([column, tap * CONV.inputs + depth]).T
    else:
        inputs = tl.arange(0, DEPTH)[:, None]
        outputs = column + tl.arange(0, N)[None, :]
        if CONV.outputs % N != 0:
            outputs %= CONV.outputs  # what these give is never stored
        if CONV.transposed:
            moving = (depth * CONV.all_taps + tap) * CONV.outputs
            block = weight + moving + (inputs * (CONV.all_taps * CONV.outputs) + outputs)
        else:
            moving = tap * CONV.inputs + depth
            block = weight + moving + (outputs * (CONV.all_taps * CONV.inputs) + inputs)
        if CONV.inputs % DEPTH == 0:
            block = tl.load(block)
        else:
            block = tl.load(block, depth + inputs < CONV.inputs, other=0.0)
    return block


@triton.jit
def zero_sums(TILE: tl.constexpr):
    main = tl.full((TILE.rows, TILE.columns), 0.0, tl.float32)
    return main, tl.full((TILE.rows, TILE.extra_columns or 1), 0.0, tl.float32)


@triton.jit
def accumulate(
    sums, x, x_descriptor, weight, descriptors, place, taps, bounds,
    X_WIDTH: tl.constexpr, CONV: tl.constexpr, TILE: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    """Adds a tower's taps to `sums`. Without `x_copier`, a row reads only within its `bounds`."""
    main, extra = sums
    row, column, tower = place
    tap_count, first_shift = taps
    BLOCKS: tl.constexpr = (CONV.inputs + TILE.depth - 1) // TILE.depth
    rows = tl.arange(0, TILE.rows)[:, None]
    channels = tl.arange(0, TILE.depth)[None, :]
    for step in range(tap_count * BLOCKS):
        tap, depth = step // BLOCKS, step % BLOCKS * TILE.depth
        source = row + first_shift + tap * CONV.step
        if x_descriptor is not None:
            block = x_descriptor.load([tower if CONV.inputs < X_WIDTH else 0, source, depth])
            block = block.reshape(TILE.rows, TILE.depth)
        else:
            start, end = bounds  # [ROWS, 1], less the row's place in the tile
            inside = (source >= start) & (source < end)
            if CONV.inputs % TILE.depth != 0:
                inside &= depth + channels < CONV.inputs
            moving = source.to(tl.int64) * X_WIDTH + (tower * (X_WIDTH - CONV.inputs) + depth)
            block = tl.load(x + moving + (rows * X_WIDTH + channels), inside, other=0.0)
        tap += tower * CONV.taps[0]
        filters = _weight_block(
            weight, descriptors[0], tap, depth, column, CONV, TILE.depth, TILE.columns
        )
        main = tl.dot(block, filters, main, input_precision=PRECISION)
        if TILE.extra_columns:
            more = _weight_block(
                weight, descriptors[1], tap, depth, column + TILE.columns,
                CONV, TILE.depth, TILE.extra_columns,
            )  # fmt: skip
            extra = tl.dot(block, more, extra, input_precision=PRECISION)
    return main, extra


def can_copy(x: Tensor, weight: Tensor, shape: ConvShape) -> bool:
    """TMA needs every row of both tensors to start on 16 bytes."""
    row_bytes = (width * x.itemsize for width in (shape.inputs, shape.outputs))
    return not any(place % 16 for place in (x.data_ptr(), weight.data_ptr(), *row_bytes))


def tower_descriptor(rows: Tensor, channels: int, block: tuple[int, int]) -> object:
    """Sees [T, towers * channels] as [towers, T, channels], so a block stays in its tower."""
    return TensorDescriptor.from_tensor(
        rows.unflatten(1, (-1, channels)).transpose(0, 1), [1, *block]
    )


def operand_descriptors(
    x: Tensor, weight: Tensor, shape: ConvShape, tile: ConvTile
) -> list[object]:
    """For x, the tile's filters and its extra ones."""

    def filters(columns: int) -> object:
        block = [tile.depth, columns] if shape.transposed else [columns, tile.depth]
        return TensorDescriptor.from_tensor(weight.flatten(1), block) if columns else None

    rows = tower_descriptor(x, shape.inputs, (tile.rows, tile.depth))
    return [rows, filters(tile.columns), filters(tile.extra_columns)]
