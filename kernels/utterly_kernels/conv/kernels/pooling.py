"""Span maxima taken in a conv's epilogue, so that its output is never written.

The values come out of a ReLU, so their bits order as integers do, with NaN above all, and an
atomic maximum into zeros is exact in any order.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from utterly_kernels.conv.operands import Spans

_RUN = tl.constexpr(16)  # rows that are reduced in registers
_ALL_BUT_THE_SIGN = tl.constexpr(2**31 - 1)
_ROWS_AT_ONCE = 128


@triton.jit(do_not_specialize=["spans", "tokens"])
def _row_spans_kernel(starts, ends, spans, tokens, row_spans, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    span = rows * 0
    candidates = spans
    while candidates > 1:
        half = candidates // 2
        start, end = tl.load(starts + span + half), tl.load(ends + span + half)
        span = tl.where((start <= rows) & (start < end), span + half, span)  # empty ones are last
        candidates -= half
    inside = (tl.load(starts + span) <= rows) & (rows < tl.load(ends + span))
    tl.store(row_spans + rows, tl.where(inside, span, -1), rows < tokens)


@triton.jit
def _unstack(values):
    """[A, B, N] as N tensors [A, B], in order."""
    if values.shape[2] == 2:
        parts = values.split()
    else:
        HALF: tl.constexpr = values.shape[2] // 2
        halves = values.reshape(values.shape[0], values.shape[1], 2, HALF).permute(0, 1, 3, 2)
        first, second = halves.split()
        parts = _unstack(first) + _unstack(second)
    return parts


@triton.jit
def pool_rows(y, maxima, row_spans, row, tokens, wanted, WIDTH: tl.constexpr):
    """Raises `maxima`, [1, N] pointers into the first span, to the rows of `y` [ROWS, N].

    Each run of rows keeps a running maximum, and sends it on only where its span or the run ends.
    """
    RUNS: tl.constexpr = y.shape[0] // _RUN
    bits = y.to(tl.int32, bitcast=True) & _ALL_BUT_THE_SIGN  # a NaN or a zero may have one
    steps = _unstack(bits.reshape(RUNS, _RUN, y.shape[1]).permute(0, 2, 1))
    rows = row + tl.arange(0, RUNS)[:, None] * _RUN
    span = tl.load(row_spans + rows, rows < tokens, other=-1)
    best = steps[0]
    for step in tl.static_range(1, _RUN):
        following = tl.load(row_spans + rows + step, rows + step < tokens, other=-1)
        ended = span != following
        place = maxima + span.to(tl.int64) * WIDTH
        tl.atomic_max(place, best, ended & (span >= 0) & wanted, sem="relaxed")
        best = tl.maximum(tl.where(ended, 0, best), steps[step])
        span = following
    tl.atomic_max(maxima + span.to(tl.int64) * WIDTH, best, (span >= 0) & wanted, sem="relaxed")


def spans_of_rows(spans: Spans, tokens: int) -> Tensor:
    """The span that holds each row, or -1: int32 [tokens]. There must be at least one span."""
    row_spans = spans.starts.new_empty(tokens, dtype=torch.int32)
    _row_spans_kernel[(triton.cdiv(tokens, _ROWS_AT_ONCE),)](
        spans.starts.contiguous(), spans.ends.contiguous(), spans.starts.shape[0], tokens,
        row_spans, _ROWS_AT_ONCE,
    )  # fmt: skip
    return row_spans
