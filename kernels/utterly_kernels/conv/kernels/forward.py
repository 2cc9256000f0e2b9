"""The conv kernel, which also gives the input's gradient.

A program computes ROWS tokens by COLUMNS + EXTRA_COLUMNS outputs as one flat loop over taps and
channel blocks; the second accumulator lets a tile fit 48, 96 or 192 outputs exactly. A tile whose
taps all fall inside one sequence needs no mask, so on Hopper TMA loads it.
"""

import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from utterly_kernels import chips
from utterly_kernels.bounds import find_sequence, sequence_rows
from utterly_kernels.conv.shapes import ConvShape
from utterly_kernels.conv.tiles import ConvTile, conv_tile, dot_precision

_SLICE = tl.constexpr(64)


@triton.jit
def _weight_block(
    weight, copier, tap, depth, column, CONV: tl.constexpr, DEPTH: tl.constexpr, N: tl.constexpr
):
    """[DEPTH, N] of one tap's matrix."""
    if copier is not None:
        if CONV.transposed:
            block = copier.load([depth, tap * CONV.outputs + column])
        else:
            block = copier.load([column, tap * CONV.inputs + depth]).T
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
def _accumulate(
    x, x_copier, weight, copiers, place, taps, bounds,
    X_WIDTH: tl.constexpr, CONV: tl.constexpr, TILE: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    row, x_column, column = place
    first_tap, tap_count, first_shift = taps
    BLOCKS: tl.constexpr = (CONV.inputs + TILE.depth - 1) // TILE.depth
    main = tl.full((TILE.rows, TILE.columns), 0.0, tl.float32)
    extra = tl.full((TILE.rows, TILE.extra_columns or 1), 0.0, tl.float32)
    rows = tl.arange(0, TILE.rows)[:, None]
    channels = tl.arange(0, TILE.depth)[None, :]
    for step in range(tap_count * BLOCKS):
        tap, depth = step // BLOCKS, step % BLOCKS * TILE.depth
        source = row + first_shift + tap * CONV.step
        if x_copier is not None:
            block = x_copier.load([source, x_column + depth])
        else:
            start, end = bounds  # [ROWS, 1], less the row's place in the tile
            inside = (source >= start) & (source < end)
            if CONV.inputs % TILE.depth != 0:
                inside &= depth + channels < CONV.inputs
            moving = source.to(tl.int64) * X_WIDTH + (x_column + depth)
            block = tl.load(x + moving + (rows * X_WIDTH + channels), inside, other=0.0)
        tap += first_tap
        filters = _weight_block(
            weight, copiers[0], tap, depth, column, CONV, TILE.depth, TILE.columns
        )
        main = tl.dot(block, filters, main, input_precision=PRECISION)
        if TILE.extra_columns:
            more = _weight_block(
                weight, copiers[1], tap, depth, column + TILE.columns,
                CONV, TILE.depth, TILE.extra_columns,
            )  # fmt: skip
            extra = tl.dot(block, more, extra, input_precision=PRECISION)
    return main, extra


@triton.jit
def _finish(
    y, bias, residual, out, active, row, column, tower, tokens,
    RESIDUAL_WIDTH: tl.constexpr, RELU: tl.constexpr, CONV: tl.constexpr,
):  # fmt: skip
    """Adds the bias and the residual and stores the tile, a slice at a time to spare registers."""
    if y.shape[1] > _SLICE:
        HALF: tl.constexpr = y.shape[1] // 2
        halves = y.reshape(y.shape[0], 2, HALF).permute(0, 2, 1).split()
        for half in tl.static_range(2):
            _finish(
                halves[half], bias, residual, out, active, row, column + half * HALF, tower, tokens,
                RESIDUAL_WIDTH, RELU, CONV,
            )  # fmt: skip
    else:
        OUT_WIDTH: tl.constexpr = CONV.towers * CONV.outputs
        rows = tl.arange(0, y.shape[0])[:, None]
        columns = column + tl.arange(0, y.shape[1])[None, :]
        inside = (row + rows < tokens) & (columns < CONV.outputs)
        first = row.to(tl.int64) * OUT_WIDTH + tower * CONV.outputs
        if bias is not None:
            y += tl.load(bias + tower * CONV.outputs + columns, columns < CONV.outputs).to(
                tl.float32
            )
        if active is not None:
            tl.store(active + first + (rows * OUT_WIDTH + columns), (y > 0).to(tl.int8), inside)
        if RELU:
            y = tl.maximum(y, 0.0, propagate_nan=tl.PropagateNan.ALL)
        if residual is not None:
            residual += row.to(tl.int64) * RESIDUAL_WIDTH + tower * (RESIDUAL_WIDTH - CONV.outputs)
            y += tl.load(residual + (rows * RESIDUAL_WIDTH + columns), inside).to(tl.float32)
            y = tl.maximum(y, 0.0, propagate_nan=tl.PropagateNan.ALL)
        tl.store(out + first + (rows * OUT_WIDTH + columns), y.to(out.dtype.element_ty), inside)


@triton.jit(do_not_specialize=["tokens", "sequences"])
def conv_kernel(
    x, weight, bias, offsets, residual, tokens, sequences, out, active,
    x_copier, weight_copier, extra_copier,
    X_WIDTH: tl.constexpr, RESIDUAL_WIDTH: tl.constexpr, RELU: tl.constexpr,
    CONV: tl.constexpr, TILE: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    # Neighbouring programs share their rows of x. The last tower, the longer, starts first.
    COLUMN_TILES: tl.constexpr = (CONV.outputs + TILE.width - 1) // TILE.width
    column = tl.program_id(0) % COLUMN_TILES * TILE.width
    row = tl.program_id(0) // COLUMN_TILES * TILE.rows
    tower = CONV.towers - 1 - tl.program_id(1)
    first_tap = tower * CONV.taps[0]
    tap_count = tl.where(tower == 0, CONV.taps[0], CONV.taps[-1])
    first_shift = tl.where(tower == 0, CONV.first_shifts[0], CONV.first_shifts[-1])
    place = (row, tower * (X_WIDTH - CONV.inputs), column)
    copiers = (weight_copier, extra_copier)

    start, end = sequence_rows(offsets, sequences, find_sequence(offsets, sequences, row), tokens)
    # Rows past the last offset, which a CUDA graph's bucket leaves over, cost nothing.
    taps = (first_tap, tl.where(start < end, tap_count, 0), first_shift)
    last_shift = first_shift + (tap_count - 1) * CONV.step
    interior = (row + tl.minimum(first_shift, last_shift) >= start) & (
        row + TILE.rows + tl.maximum(first_shift, last_shift) <= end
    )
    if x_copier is not None and interior:
        main, extra = _accumulate(
            x, x_copier, weight, copiers, place, taps, None, X_WIDTH, CONV, TILE, PRECISION
        )
    else:
        rows = tl.arange(0, TILE.rows)[:, None]
        sequence = find_sequence(offsets, sequences, row + rows)
        starts, ends = sequence_rows(offsets, sequences, sequence, tokens)
        bounds = (starts - rows, ends - rows)
        main, extra = _accumulate(
            x, None, weight, copiers, place, taps, bounds, X_WIDTH, CONV, TILE, PRECISION
        )

    for part in tl.static_range(2 if TILE.extra_columns else 1):
        _finish(
            extra if part else main, bias, residual, out, active,
            row, column + part * TILE.columns, tower, tokens, RESIDUAL_WIDTH, RELU, CONV,
        )  # fmt: skip


def convolve(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    offsets: Tensor,
    shape: ConvShape,
    *,
    relu: bool = False,
    residual: Tensor | None = None,
    active: Tensor | None = None,
    tile: ConvTile | None = None,
) -> Tensor:
    """Runs every tower of `shape` into one buffer, [T, towers * outputs].

    `x` and `residual` are each one tower wide, and shared, or have columns for each tower.
    `active`, if given, is filled with where conv + bias is positive.
    """
    x, weight = x.contiguous(), weight.contiguous()
    tokens = x.shape[0]
    out = x.new_empty(tokens, shape.towers * shape.outputs)
    if tokens == 0:
        return out
    tile = tile or conv_tile(shape, tokens, x.dtype, chips.of(x.device))
    grid = (triton.cdiv(tokens, tile.rows) * triton.cdiv(shape.outputs, tile.width), shape.towers)
    with chips.launching_on(x):
        conv_kernel[grid](
            x, weight, _contiguous(bias), offsets.contiguous(), _contiguous(residual),
            tokens, offsets.shape[0] - 1, out, active, *_copiers(x, weight, shape, tile),
            X_WIDTH=x.shape[1],
            RESIDUAL_WIDTH=0 if residual is None else residual.shape[1],
            RELU=relu,
            CONV=shape,
            TILE=tile,
            PRECISION=dot_precision(x.dtype),
            num_warps=tile.warps,
            num_stages=tile.stages,
        )  # fmt: skip
    return out


def _contiguous(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.contiguous()


def _copiers(x: Tensor, weight: Tensor, shape: ConvShape, tile: ConvTile) -> list[object]:
    """TMA descriptors for x, the tile's filters and its extra ones. TMA needs aligned tensors."""
    if not tile.tma or x.data_ptr() % 16 or weight.data_ptr() % 16:
        return [None, None, None]

    def filters(columns: int) -> object:
        block = [tile.depth, columns] if shape.transposed else [columns, tile.depth]
        return TensorDescriptor.from_tensor(weight.flatten(1), block) if columns else None

    rows = TensorDescriptor.from_tensor(x, [tile.rows, tile.depth])
    return [rows, filters(tile.columns), filters(tile.extra_columns)]
