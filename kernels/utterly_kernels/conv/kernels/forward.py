"""The conv over packed sequences, a program for each tile. It also gives the input's gradient.

A tile whose taps all fall inside one sequence needs no mask, so on Hopper TMA loads it.
"""

import triton
import triton.language as tl
from torch import Tensor

from utterly_kernels import chips
from utterly_kernels.bounds import find_sequence, sequence_rows
from utterly_kernels.conv.kernels.epilogue import activate, finish, new_result, split_residual
from utterly_kernels.conv.kernels.mainloop import (
    accumulate,
    can_copy,
    operand_descriptors,
    zero_sums,
)
from utterly_kernels.conv.kernels.pooling import plan_pooling
from utterly_kernels.conv.operands import Skip, Spans
from utterly_kernels.conv.shapes import ConvShape
from utterly_kernels.conv.tiles import SLICE, ConvTile, conv_tiles, dot_precision

_SLICE = tl.constexpr(SLICE)


@triton.jit(do_not_specialize=["tokens", "sequences"])
def conv_kernel(
    x, weight, bias, offsets, residual, tokens, sequences, out, active, plan,
    x_desc, weight_desc, extra_desc,
    skip_x, skip_weight, skip_bias, skip_x_desc, skip_weight_desc, skip_extra_desc,
    X_WIDTH: tl.constexpr, RESIDUAL_WIDTH: tl.constexpr, RELU: tl.constexpr,
    CONV: tl.constexpr, SKIP: tl.constexpr, TILE: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    # Neighbouring programs share their rows of x. The last tower, the longer, starts first.
    COLUMN_TILES: tl.constexpr = (CONV.outputs + TILE.width - 1) // TILE.width
    row = tl.program_id(0) // COLUMN_TILES * TILE.rows
    tower = CONV.towers - 1 - tl.program_id(1)
    place = (row, tl.program_id(0) % COLUMN_TILES * TILE.width, tower)
    tap_count = tl.where(tower == 0, CONV.taps[0], CONV.taps[-1])
    first_shift = tl.where(tower == 0, CONV.first_shifts[0], CONV.first_shifts[-1])
    descriptors = (weight_desc, extra_desc)
    rows = tl.arange(0, TILE.rows)[:, None]

    start, end = sequence_rows(offsets, sequences, find_sequence(offsets, sequences, row), tokens)
    # Rows past the last offset, which a CUDA graph's bucket leaves over, cost nothing.
    taps = (tl.where(start < end, tap_count, 0), first_shift)
    last_shift = first_shift + (tap_count - 1) * CONV.step
    interior = (row + tl.minimum(first_shift, last_shift) >= start) & (
        row + TILE.rows + tl.maximum(first_shift, last_shift) <= end
    )
    if x_desc is not None and interior:
        sums = accumulate(
            zero_sums(TILE), x, x_desc, weight, descriptors, place, taps, None,
            X_WIDTH, CONV, TILE, PRECISION,
        )  # fmt: skip
    else:
        sequence = find_sequence(offsets, sequences, row + rows)
        starts, ends = sequence_rows(offsets, sequences, sequence, tokens)
        sums = accumulate(
            zero_sums(TILE), x, None, weight, descriptors, place, taps,
            (starts - rows, ends - rows), X_WIDTH, CONV, TILE, PRECISION,
        )  # fmt: skip

    sums = activate(sums, bias, place, RELU, CONV, TILE)
    if skip_x is not None:
        sums = accumulate(
            sums, skip_x, skip_x_desc, skip_weight, (skip_weight_desc, skip_extra_desc),
            place, ((start < end).to(tl.int32), 0), (-rows, tokens - rows),
            SKIP.inputs, SKIP, TILE, PRECISION,
        )  # fmt: skip
        sums = activate(sums, skip_bias, place, True, CONV, TILE)
    targets = (out, None, active, plan)
    finish(sums, residual, targets, place, tokens, RESIDUAL_WIDTH, CONV, TILE, _SLICE)


def convolve(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    offsets: Tensor,
    shape: ConvShape,
    *,
    relu: bool = False,
    residual: Tensor | Skip | None = None,
    spans: Spans | None = None,
    active: Tensor | None = None,
    tile: ConvTile | None = None,
) -> Tensor:
    """Runs every tower of `shape` into one buffer, [T, towers * outputs].

    y = conv + bias; then relu(y) if `relu`; then relu(y + residual) if a residual is given.

    Args:
        x: one tower wide, and shared, or with columns for each tower. So is a residual tensor.
        spans: the result is then each span's maximum, fp32 [S, towers * outputs], and y is never
            written. An empty span gives zeros.
        active: is filled with where conv + bias is positive. It cannot go with a `Skip`.
        tile: one of `conv_tiles`, say. By default, the first of them.
    """
    out = new_result(x, shape, spans, relu or residual is not None)
    residual, skip = split_residual(residual)
    if skip and active is not None:
        raise ValueError("a conv with a fused skip conv cannot record where it was active")
    x, weight, tokens = x.contiguous(), weight.contiguous(), x.shape[0]
    if tokens == 0 or len(out) == 0:
        return out
    tile = tile or conv_tiles(shape, tokens, x.dtype, chips.of(x.device))[0]
    skip_operands: list[object] = [None] * 6
    if skip:
        skip_descriptors = _descriptors(skip.x, skip.weight, skip.shape, tile)
        skip_operands = [skip.x, skip.weight, skip.bias, *skip_descriptors]
    grid = (triton.cdiv(tokens, tile.rows) * triton.cdiv(shape.outputs, tile.width), shape.towers)
    with chips.launching_on(x):
        conv_kernel[grid](
            x, weight, None if bias is None else bias.contiguous(), offsets.contiguous(), residual,
            tokens, offsets.shape[0] - 1, out, active, spans and plan_pooling(spans, tokens),
            *_descriptors(x, weight, shape, tile), *skip_operands,
            X_WIDTH=x.shape[1],
            RESIDUAL_WIDTH=0 if residual is None else residual.shape[1],
            RELU=relu,
            CONV=shape,
            SKIP=skip and skip.shape,
            TILE=tile,
            PRECISION=dot_precision(x.dtype),
            num_warps=tile.warps,
            num_stages=tile.stages,
        )  # fmt: skip
    return out


def _descriptors(x: Tensor, weight: Tensor, shape: ConvShape, tile: ConvTile) -> list[object]:
    if tile.tma and can_copy(x, weight, shape):
        return operand_descriptors(x, weight, shape, tile)
    return [None, None, None]
