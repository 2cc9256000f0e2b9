"""What becomes of a conv tile's sums: the bias, the ReLUs, the residual, and a store or a pool."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from utterly_kernels.conv.kernels.pooling import pool_rows
from utterly_kernels.conv.operands import Skip, Spans
from utterly_kernels.conv.shapes import ConvShape


@triton.jit
def _relu(y):
    return tl.maximum(y, 0.0, propagate_nan=tl.PropagateNan.ALL)


@triton.jit
def _activate_columns(y, bias, column, tower, RELU: tl.constexpr, CONV: tl.constexpr):
    if bias is not None:
        columns = column + tl.arange(0, y.shape[1])[None, :]
        bias += tower * CONV.outputs + columns
        y += tl.load(bias, columns < CONV.outputs, other=0.0).to(tl.float32)
    if RELU:
        y = _relu(y)
    return y


@triton.jit
def activate(sums, bias, place, RELU: tl.constexpr, CONV: tl.constexpr, TILE: tl.constexpr):
    """Adds the bias and applies the ReLU in the accumulators, where a skip conv can add to them."""
    main, extra = sums
    _, column, tower = place
    if TILE.extra_columns:
        extra = _activate_columns(extra, bias, column + TILE.columns, tower, RELU, CONV)
    return _activate_columns(main, bias, column, tower, RELU, CONV), extra


@triton.jit
def _finish_columns(
    y, column, residual, targets, place, tokens,
    RESIDUAL_WIDTH: tl.constexpr, CONV: tl.constexpr, SLICE: tl.constexpr,
):  # fmt: skip
    if y.shape[1] > SLICE:  # a slice at a time, to spare registers
        HALF: tl.constexpr = y.shape[1] // 2
        halves = y.reshape(y.shape[0], 2, HALF).permute(0, 2, 1).split()
        for half in tl.static_range(2):
            _finish_columns(
                halves[half], column + half * HALF, residual, targets, place, tokens,
                RESIDUAL_WIDTH, CONV, SLICE,
            )  # fmt: skip
    else:
        OUT_WIDTH: tl.constexpr = CONV.towers * CONV.outputs
        out, out_descriptor, active, plan = targets
        row, _, tower = place
        rows = tl.arange(0, y.shape[0])[:, None]
        columns = column + tl.arange(0, y.shape[1])[None, :]
        inside = (row + rows < tokens) & (columns < CONV.outputs)
        first = row.to(tl.int64) * OUT_WIDTH + tower * CONV.outputs
        if active is not None:
            tl.store(active + first + (rows * OUT_WIDTH + columns), (y > 0).to(tl.int8), inside)
        if residual is not None:
            residual += row.to(tl.int64) * RESIDUAL_WIDTH + tower * (RESIDUAL_WIDTH - CONV.outputs)
            y += tl.load(residual + (rows * RESIDUAL_WIDTH + columns), inside).to(tl.float32)
            y = _relu(y)
        if plan is not None:
            max_pooled = out.to(tl.pointer_type(tl.int32)) + tower * CONV.outputs + columns
            pool_rows(y, max_pooled, plan, row, tokens, columns < CONV.outputs, OUT_WIDTH)
        elif out_descriptor is not None:
            y = y.to(out.dtype.element_ty).reshape(1, y.shape[0], y.shape[1])
            out_descriptor.store([tower, row, column], y)
        else:
            tl.store(out + first + (rows * OUT_WIDTH + columns), y.to(out.dtype.element_ty), inside)


@triton.jit
def finish(
    sums, residual, targets, place, tokens,
    RESIDUAL_WIDTH: tl.constexpr, CONV: tl.constexpr, TILE: tl.constexpr, SLICE: tl.constexpr,
):  # fmt: skip
    """Adds the residual to activated sums, and stores or pools them.

    `targets` is the output, its TMA descriptor, `active` and the pooling plan.
    The last three may be None.
    """
    for part in tl.static_range(2 if TILE.extra_columns else 1):
        _finish_columns(
            sums[part], place[1] + part * TILE.columns, residual, targets, place, tokens,
            RESIDUAL_WIDTH, CONV, SLICE,
        )  # fmt: skip


def new_result(x: Tensor, shape: ConvShape, spans: Spans | None, rectified: bool) -> Tensor:
    """What a launch fills: a row for each token, or zeros in fp32 for each span."""
    width = shape.towers * shape.outputs
    if spans is None:
        return x.new_empty(x.shape[0], width)
    if not rectified:
        raise ValueError("a conv can pool only what a ReLU gives: pass relu=True or a residual")
    return x.new_zeros(spans.starts.shape[0], width, dtype=torch.float32)


def split_residual(residual: Tensor | Skip | None) -> tuple[Tensor | None, Skip | None]:
    """The residual as a tensor or as a skip conv, contiguous either way."""
    if isinstance(residual, Skip):
        parts = (residual.x, residual.weight, residual.bias)
        return None, Skip(*(part.contiguous() for part in parts))
    return None if residual is None else residual.contiguous(), None
