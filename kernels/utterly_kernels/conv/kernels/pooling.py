"""Max-pooling of spans in a conv's epilogue, so that its output is never written.

The values come out of a ReLU, so their bits order as integers do, with NaN above all, and an
atomic maximum into zeros is exact in any order. To keep the atomics few, each run of 16 rows holds
a running maximum in registers, and sends it on only where a span or the run ends.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from utterly_kernels.conv.operands import Spans

_RUN = tl.constexpr(16)  # two flags for each row fill an int32
_RUNS_AT_ONCE = 8
_ALL_BUT_THE_SIGN = tl.constexpr(2**31 - 1)


@triton.jit(do_not_specialize=["spans", "tokens"])
def _plan_kernel(starts, ends, spans, tokens, plan, RUNS: tl.constexpr):
    runs = tl.program_id(0) * RUNS + tl.arange(0, RUNS)
    steps = tl.arange(0, _RUN)[None, :]
    rows = runs[:, None] * _RUN + steps
    span = rows * 0
    candidates = spans
    while candidates > 1:
        half = candidates // 2
        start, end = tl.load(starts + span + half), tl.load(ends + span + half)
        span = tl.where((start <= rows) & (start < end), span + half, span)  # empty ones are last
        candidates -= half
    start, end = tl.load(starts + span), tl.minimum(tl.load(ends + span), tokens)
    inside = (start <= rows) & (rows < end)
    sends = (inside & ((rows + 1 == end) | (steps == _RUN - 1))).to(tl.int32)
    flags = (sends << steps) | ((rows == start).to(tl.int32) << (steps + _RUN))
    # A span is sent once a run at most, so counting up from the least stays within the spans.
    tl.store(plan + 2 * runs, tl.min(tl.where(inside, span, spans), 1), runs * _RUN < tokens)
    tl.store(plan + 2 * runs + 1, tl.sum(flags, 1), runs * _RUN < tokens)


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
def pool_rows(y, max_pooled, plan, row, tokens, wanted, WIDTH: tl.constexpr):
    """Raises `max_pooled`, [1, N] pointers into the first span, to the rows of `y` [ROWS, N]."""
    RUNS: tl.constexpr = y.shape[0] // _RUN
    runs = row // _RUN + tl.arange(0, RUNS)[:, None]
    span = tl.load(plan + 2 * runs, runs * _RUN < tokens, other=0)
    flags = tl.load(plan + 2 * runs + 1, runs * _RUN < tokens, other=0)
    max_pooled += span.to(tl.int64) * WIDTH
    flags = tl.where(wanted, flags, 0)
    bits = y.to(tl.int32, bitcast=True) & _ALL_BUT_THE_SIGN  # a NaN or a zero may have one
    steps = _unstack(bits.reshape(RUNS, _RUN, y.shape[1]).permute(0, 2, 1))
    best = steps[0]
    for step in tl.static_range(_RUN):
        starts, sends = (flags >> (_RUN + step)) & 1 != 0, (flags >> step) & 1 != 0
        best = tl.where(starts, steps[step], tl.maximum(best, steps[step]))
        tl.atomic_max(max_pooled, best, sends, sem="relaxed")
        max_pooled += tl.where(sends, WIDTH, 0)


def plan_pooling(spans: Spans, tokens: int) -> Tensor:
    """For each run, int32 [runs, 2]: its first span, and flags. There must be a span.

    Bit i says that row i sends the running maximum, and bit 16 + i that a span starts there.
    """
    plan = spans.starts.new_empty(triton.cdiv(tokens, _RUN.value), 2, dtype=torch.int32)
    _plan_kernel[(triton.cdiv(len(plan), _RUNS_AT_ONCE),)](
        spans.starts.contiguous(), spans.ends.contiguous(), spans.starts.shape[0], tokens, plan,
        _RUNS_AT_ONCE,
    )  # fmt: skip
    return plan
