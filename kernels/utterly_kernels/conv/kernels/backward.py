"""The conv's gradients for its weight, bias and residual."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from utterly_kernels import chips
from utterly_kernels.bounds import find_sequence, sequence_rows
from utterly_kernels.conv.shapes import ConvShape
from utterly_kernels.conv.tiles import dot_precision, gradient_tile
from utterly_kernels.partial_sums import sum_parts

_GATE_ROWS, _GATE_COLUMNS = 64, 64
_PROGRAMS_A_MULTIPROCESSOR = 2  # what fills the chip, for the weight's gradient


@triton.jit(do_not_specialize=["tokens"])
def _gate_kernel(
    grad_y, row_stride, y, active, tokens, grad_conv, grad_residual, bias_parts,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    part = tl.program_id(0).to(tl.int64)
    rows = (part * ROWS + tl.arange(0, ROWS))[:, None]
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    inside = (rows < tokens) & (columns < WIDTH)[None, :]
    place = rows * WIDTH + columns[None, :]
    grad = tl.load(grad_y + rows * row_stride + columns[None, :], inside, other=0.0).to(tl.float32)
    if y is not None:
        grad = tl.where(tl.load(y + place, inside, other=0.0).to(tl.float32) <= 0, 0.0, grad)
    if grad_residual is not None:
        tl.store(grad_residual + place, grad.to(grad_residual.dtype.element_ty), inside)
    if active is not None:
        grad = tl.where(tl.load(active + place, inside, other=0) != 0, grad, 0.0)
    tl.store(grad_conv + place, grad.to(grad_conv.dtype.element_ty), inside)
    tl.store(bias_parts + part * WIDTH + columns, tl.sum(grad, 0), columns < WIDTH)


def gate_gradient(
    grad_y: Tensor, y: Tensor | None, active: Tensor | None, for_residual: bool
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Takes `grad_y` back through the ReLUs: the gradients for the conv, the bias and the residual.

    The bias is summed here, as `tl.sum` beside `tl.dot` on a pipelined tile has miscompiled.
    """
    if grad_y.stride(1) != 1:  # a slice of columns, as `cat` hands back, is read in place
        grad_y = grad_y.contiguous()
    tokens, width = grad_y.shape
    grad_conv = grad_y.new_empty(tokens, width)
    grad_residual = torch.empty_like(grad_conv) if for_residual else None
    grid = (triton.cdiv(tokens, _GATE_ROWS), triton.cdiv(width, _GATE_COLUMNS))
    bias_parts = grad_y.new_empty(grid[0], width, dtype=torch.float32)
    with chips.launching_on(grad_y):
        _gate_kernel[grid](
            grad_y, grad_y.stride(0), y, active, tokens, grad_conv, grad_residual, bias_parts,
            width, _GATE_ROWS, _GATE_COLUMNS,
        )  # fmt: skip
        return grad_conv, sum_parts(bias_parts, grad_y.dtype), grad_residual


@triton.jit(do_not_specialize=["tokens", "sequences", "part_rows"])
def _weight_kernel(
    grad, x, offsets, tokens, sequences, part_rows, parts,
    X_WIDTH: tl.constexpr, CONV: tl.constexpr, TILE: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    """One tap's [outputs, inputs] tile, summed over one part of the rows."""
    INPUT_TILES: tl.constexpr = (CONV.inputs + TILE.inputs - 1) // TILE.inputs
    tap = tl.program_id(0) % CONV.all_taps
    tile = tl.program_id(0) // CONV.all_taps
    outputs = tile // INPUT_TILES * TILE.outputs + tl.arange(0, TILE.outputs)
    inputs = tile % INPUT_TILES * TILE.inputs + tl.arange(0, TILE.inputs)
    tower = (tap >= CONV.taps[0]).to(tl.int32)
    shift = tl.where(tower == 0, CONV.first_shifts[0], CONV.first_shifts[-1])
    shift += (tap - tower * CONV.taps[0]) * CONV.step
    low = tl.program_id(1) * part_rows
    high = tl.minimum(low + part_rows, tokens)

    rows = tl.arange(0, TILE.rows)[:, None]
    GRAD_WIDTH: tl.constexpr = CONV.towers * CONV.outputs
    # Loaded as [outputs, rows]: transposed after the load, it is not pipelined before Hopper.
    across = tl.arange(0, TILE.rows)[None, :]
    grad += tower * CONV.outputs + (across * GRAD_WIDTH + outputs[:, None])
    x += tower * (X_WIDTH - CONV.inputs) + (rows * X_WIDTH + inputs[None, :])
    total = tl.full((TILE.outputs, TILE.inputs), 0.0, tl.float32)
    # A loop for each sequence has scalar bounds, which keeps the loads pipelined.
    last_sequence = find_sequence(offsets, sequences, high - 1)
    for sequence in range(find_sequence(offsets, sequences, low), last_sequence + 1):
        start, end = sequence_rows(offsets, sequences, sequence, tokens)
        first = tl.maximum(start - tl.minimum(shift, 0), low)
        last = tl.minimum(end - tl.maximum(shift, 0), high)
        for row in range(first, last, TILE.rows):
            wide = tl.cast(row, tl.int64)
            inside = (across < last - row) & (outputs < CONV.outputs)[:, None]
            grads = tl.load(grad + wide * GRAD_WIDTH, inside, other=0.0)
            inside = (rows < last - row) & (inputs < CONV.inputs)[None, :]
            block = tl.load(x + (wide + shift) * X_WIDTH, inside, other=0.0)
            total = tl.dot(grads, block, total, input_precision=PRECISION)

    parts += tl.program_id(1).to(tl.int64) * (CONV.outputs * CONV.all_taps * CONV.inputs)
    place = (outputs[:, None] * CONV.all_taps + tap) * CONV.inputs + inputs[None, :]
    stored = (outputs < CONV.outputs)[:, None] & (inputs < CONV.inputs)[None, :]
    tl.store(parts + place, total.to(parts.dtype.element_ty), stored)


def weight_gradient(grad: Tensor, x: Tensor, offsets: Tensor, shape: ConvShape) -> Tensor:
    """[Cout, all taps, Cin]. The rows are split in parts until the chip is full."""
    tokens, tile = x.shape[0], gradient_tile(shape, x.dtype)
    tiles = shape.all_taps * triton.cdiv(shape.outputs, tile.outputs)
    tiles *= triton.cdiv(shape.inputs, tile.inputs)
    programs = _PROGRAMS_A_MULTIPROCESSOR * chips.of(x.device).multiprocessors
    count = max(1, min(programs // tiles, tokens // (4 * tile.rows)))
    parts = x.new_empty(
        (count, shape.outputs, shape.all_taps, shape.inputs),
        dtype=x.dtype if count == 1 else torch.float32,
    )
    with chips.launching_on(x):
        _weight_kernel[tiles, count](
            grad, x.contiguous(), offsets.contiguous(), tokens, offsets.shape[0] - 1,
            triton.cdiv(tokens, count), parts, x.shape[1], shape, tile, dot_precision(x.dtype),
            num_warps=tile.warps, num_stages=tile.stages,
        )  # fmt: skip
        return parts[0] if count == 1 else sum_parts(parts, x.dtype)
