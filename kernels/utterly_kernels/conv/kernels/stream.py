"""The persistent conv over a gap-packed stream, for inference on Hopper.

The gaps hold zeros, so every tap is a plain TMA load and only the store is masked. A program stays
on its multiprocessor and takes tile after tile, loading the next one while it finishes the last.
"""

import triton
import triton.language as tl
from torch import Tensor

from utterly_kernels import chips
from utterly_kernels.conv.kernels.epilogue import activate, finish, new_result, split_residual
from utterly_kernels.conv.kernels.mainloop import (
    accumulate,
    can_copy,
    operand_descriptors,
    tower_descriptor,
    zero_sums,
)
from utterly_kernels.conv.kernels.pooling import plan_pooling
from utterly_kernels.conv.operands import Skip, Spans, Stream
from utterly_kernels.conv.shapes import ConvShape
from utterly_kernels.conv.tiles import ConvTile, resident_programs, stream_obstacle, stream_tiles

_CLEARED_AT_ONCE = tl.constexpr(4096)


@triton.jit
def _clear_rows(out, first, end, WIDTH: tl.constexpr):
    out += first.to(tl.int64) * WIDTH
    size = (end - first).to(tl.int64) * WIDTH
    for block in range(tl.program_id(0), tl.cdiv(size, _CLEARED_AT_ONCE), tl.num_programs(0)):
        items = tl.cast(block, tl.int64) * _CLEARED_AT_ONCE + tl.arange(0, _CLEARED_AT_ONCE)
        tl.store(out + items, 0.0, items < size)


@triton.jit(do_not_specialize=["length"])
def stream_kernel(
    x_desc, weight_desc, extra_desc, bias, residual, ids, used, length,
    skip_x_desc, skip_weight_desc, skip_extra_desc, skip_bias, out, out_desc, plan,
    X_WIDTH: tl.constexpr, RESIDUAL_WIDTH: tl.constexpr, RELU: tl.constexpr,
    CONV: tl.constexpr, SKIP: tl.constexpr, TILE: tl.constexpr, SLICE: tl.constexpr,
):  # fmt: skip
    COLUMN_TILES: tl.constexpr = (CONV.outputs + TILE.width - 1) // TILE.width
    # Flattened, a second loop is not pipelined, and ptxas runs two accumulators one by one.
    FLAT: tl.constexpr = skip_bias is None and TILE.extra_columns == 0
    row_tiles = tl.cdiv(tl.minimum(tl.maximum(tl.load(used), 0), length), TILE.rows)
    program, programs = tl.program_id(0), tl.num_programs(0)
    # A loop for each tower, so that the loop over taps has a fixed length and can be flattened.
    for tower in tl.static_range(tl.constexpr(CONV.towers)):
        taps = (tl.constexpr(CONV.taps[tower]), tl.constexpr(CONV.first_shifts[tower]))
        # The towers deal their tiles from opposite ends, which evens out the last round.
        first = programs - 1 - program if tower else program
        for tile in tl.range(first, row_tiles * COLUMN_TILES, programs, flatten=FLAT):
            tile = tl.cast(tile, tl.int32)  # the interpreter counts in Python's integers
            place = (tile // COLUMN_TILES * TILE.rows, tile % COLUMN_TILES * TILE.width, tower)
            # Loaded after the main loop, these would draw the sums out of their layout.
            rows = place[0] + tl.arange(0, TILE.rows)[:, None]
            is_token = tl.load(ids + rows, rows < length, other=-1) >= 0
            sums = accumulate(
                zero_sums(TILE), None, x_desc, None, (weight_desc, extra_desc), place,
                taps, None, X_WIDTH, CONV, TILE, "ieee",
            )  # fmt: skip
            sums = activate(sums, bias, place, RELU, CONV, TILE)
            if skip_bias is not None:
                sums = accumulate(
                    sums, None, skip_x_desc, None, (skip_weight_desc, skip_extra_desc),
                    place, (1, 0), None, SKIP.inputs, SKIP, TILE, "ieee",
                )  # fmt: skip
                sums = activate(sums, skip_bias, place, True, CONV, TILE)
            sums = (tl.where(is_token, sums[0], 0.0), tl.where(is_token, sums[1], 0.0))
            targets = (out, out_desc, None, plan)
            finish(sums, residual, targets, place, length, RESIDUAL_WIDTH, CONV, TILE, SLICE)
    if plan is None:
        written = tl.minimum(row_tiles * TILE.rows, length)
        _clear_rows(out, written, length, CONV.towers * CONV.outputs)


def convolve_stream(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    stream: Stream,
    shape: ConvShape,
    *,
    relu: bool = False,
    residual: Tensor | Skip | None = None,
    spans: Spans | None = None,
    tile: ConvTile | None = None,
) -> Tensor:
    """`convolve` on a gap-packed stream: [L, towers * outputs], with zeros in the gaps.

    It raises ValueError where `stream_obstacle` names a cause.

    Args:
        x: must hold zeros in the gaps, and so must a residual tensor. This function and
            `convolve_tokens` leave them so.
        spans: the result is then each span's maximum, fp32 [S, towers * outputs].
        tile: one of `stream_tiles`, say. By default, the first of them.
    """
    out = new_result(x, shape, spans, relu or residual is not None)
    residual, skip = split_residual(residual)
    length, chip = x.shape[0], chips.of(x.device)
    if length == 0 or len(out) == 0:
        return out
    tile = tile or stream_tiles(shape, length, x.dtype, chip)[0]
    descriptors = _descriptors(x.contiguous(), weight.contiguous(), shape, tile)
    skip_operands: list[object] = [None] * 4
    if skip:
        skip_operands = [*_descriptors(skip.x, skip.weight, skip.shape, tile), skip.bias]
    tiles = shape.towers * triton.cdiv(length, tile.rows) * triton.cdiv(shape.outputs, tile.width)
    with chips.launching_on(x):
        stream_kernel[(min(tiles, resident_programs(tile, x.dtype, chip)),)](
            *descriptors, bias.contiguous(), residual, stream.ids.contiguous(), stream.used, length,
            *skip_operands, out,
            None if spans else tower_descriptor(
                out, shape.outputs, (tile.rows, tile.stored_columns)
            ),
            spans and plan_pooling(spans, length),
            X_WIDTH=x.shape[1],
            RESIDUAL_WIDTH=0 if residual is None else residual.shape[1],
            RELU=relu,
            CONV=shape,
            SKIP=skip and skip.shape,
            TILE=tile,
            SLICE=tile.stored_columns,
            num_warps=tile.warps,
            num_stages=tile.stages,
        )  # fmt: skip
    return out


def _descriptors(x: Tensor, weight: Tensor, shape: ConvShape, tile: ConvTile) -> list[object]:
    if cause := stream_obstacle(shape, x.dtype, chips.of(x.device)):
        raise ValueError(cause)
    if not can_copy(x, weight, shape):
        raise ValueError("the persistent conv needs its input and weight to start on 16 bytes")
    return operand_descriptors(x, weight, shape, tile)
