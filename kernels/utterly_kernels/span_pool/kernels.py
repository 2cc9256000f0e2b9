"""The span maximum, and its gradient, which goes to the rows that won.

A program scans a span's rows for a block of channels. So that one long span does not leave the
chip to a few programs, fixed chunks of rows are reduced first, wherever long spans lie; a long span
then reads its two ragged ends and the chunks between them.
"""

from dataclasses import dataclass

import torch
import triton
import triton.language as tl
from torch import Tensor

from utterly_kernels import chips
from utterly_kernels.bounds import clamp_rows

CHUNK = tl.constexpr(128)
_LONG_SPAN = tl.constexpr(2 * CHUNK.value)  # always holds a whole chunk
_NO_ROW = tl.constexpr(2**31 - 1)
_FEWEST_TOKENS_TO_CHUNK = 1024
_SCATTER_BLOCK = 512


@dataclass(frozen=True)
class PoolTile:
    rows: int
    columns: int
    warps: int


@triton.jit
def _nothing_yet(TILE: tl.constexpr):
    """For each lane: the best value, its row, and whether any row has counted."""
    best = tl.full((TILE.rows, TILE.columns), float("-inf"), tl.float32)
    return best, tl.full(best.shape, _NO_ROW, tl.int32), tl.full((TILE.rows, 1), 0, tl.int32)


@triton.jit
def _scan(
    state, x, mask, first, end, columns,
    WIDTH: tl.constexpr, ROWS_EACH: tl.constexpr, WINNERS: tl.constexpr,
):  # fmt: skip
    """Takes rows `first` to `end` into the state. A row of `x` stands for ROWS_EACH tokens."""
    best, winner, counted = state
    lanes = tl.arange(0, best.shape[0])[:, None]
    x += lanes * WIDTH + columns[None, :]
    for row in range(first, end, best.shape[0]):
        counts = lanes < end - row
        if mask is not None:
            counts &= tl.load(mask + row + lanes, counts, other=0) != 0
        inside = counts & (columns < WIDTH)[None, :]
        values = tl.load(x + tl.cast(row, tl.int64) * WIDTH, inside, other=float("-inf"))
        values = values.to(tl.float32)
        if WINNERS:
            # A lane meets its rows in order, so only a larger value or a first NaN takes over.
            wins = (values > best) | ((values != values) & (best == best))
            winner = tl.where(wins | (counts & (counted == 0)), (row + lanes) * ROWS_EACH, winner)
        best = tl.maximum(best, values, propagate_nan=tl.PropagateNan.ALL)
        counted |= counts.to(tl.int32)
    return best, winner, counted


@triton.jit
def _across_lanes(state):
    best, winner, counted = state
    is_nan = best != best  # tl.max drops NaN
    top = tl.max(tl.where(is_nan, float("inf"), best), 0)
    top = tl.where(tl.max(is_nan.to(tl.int32), 0) != 0, float("nan"), top)
    winner = tl.min(tl.where(is_nan | (best == top[None, :]), winner, _NO_ROW), 0)
    return top, winner, tl.max(counted) != 0


@triton.jit(do_not_specialize=["spans"])
def _hull_kernel(starts, ends, spans, hull, BLOCK: tl.constexpr):
    """The first and the last row of all long spans."""
    low = tl.full((BLOCK,), _NO_ROW, tl.int32)
    high = tl.zeros((BLOCK,), tl.int32)
    for first in range(0, spans, BLOCK):
        span = first + tl.arange(0, BLOCK)
        start = tl.maximum(tl.load(starts + span, span < spans, other=0), 0)
        end = tl.maximum(tl.load(ends + span, span < spans, other=0), 0)
        low = tl.where(end - start >= _LONG_SPAN, tl.minimum(low, start), low)
        high = tl.where(end - start >= _LONG_SPAN, tl.maximum(high, end), high)
    tl.store(hull, tl.min(low))
    tl.store(hull + 1, tl.max(high))


@triton.jit(do_not_specialize=["tokens"])
def _chunk_kernel(
    x, mask, hull, tokens, max_pooled, winners, counted, WIDTH: tl.constexpr, TILE: tl.constexpr
):
    columns = tl.program_id(1) * TILE.columns + tl.arange(0, TILE.columns)
    last = tl.minimum(tl.load(hull + 1), tokens) // CHUNK
    first = (tl.minimum(tl.load(hull), tokens) + CHUNK - 1) // CHUNK
    for chunk in range(first + tl.program_id(0), last, tl.num_programs(0)):
        state = _scan(
            _nothing_yet(TILE), x, mask, chunk * CHUNK, (chunk + 1) * CHUNK, columns,
            WIDTH, 1, winners is not None,
        )  # fmt: skip
        top, winner, any_row = _across_lanes(state)
        place = tl.cast(chunk, tl.int64) * WIDTH + columns
        tl.store(max_pooled + place, top.to(max_pooled.dtype.element_ty), columns < WIDTH)
        if winners is not None:
            tl.store(winners + place, winner, columns < WIDTH)
        if counted is not None:
            tl.store(counted + chunk, any_row.to(tl.int8))


@triton.jit(do_not_specialize=["tokens"])
def span_kernel(
    x, starts, ends, mask, chunk_max_pooled, chunk_winners, chunk_counted, tokens, out, winners,
    WIDTH: tl.constexpr, TILE: tl.constexpr,
):  # fmt: skip
    WINNERS: tl.constexpr = winners is not None
    COLUMN_TILES: tl.constexpr = (WIDTH + TILE.columns - 1) // TILE.columns
    span = tl.program_id(0) // COLUMN_TILES
    columns = tl.program_id(0) % COLUMN_TILES * TILE.columns + tl.arange(0, TILE.columns)
    start, end = clamp_rows(tl.load(starts + span), tl.load(ends + span), tokens)
    state = _nothing_yet(TILE)
    first_chunk, end_chunk = (start + CHUNK - 1) // CHUNK, end // CHUNK
    rest = start
    if chunk_max_pooled is not None and end - start >= _LONG_SPAN:
        state = _scan(state, x, mask, start, first_chunk * CHUNK, columns, WIDTH, 1, WINNERS)
        state = _scan(
            state, chunk_max_pooled, chunk_counted, first_chunk, end_chunk, columns,
            WIDTH, CHUNK, WINNERS,
        )  # fmt: skip
        rest = end_chunk * CHUNK
    top, winner, any_row = _across_lanes(
        _scan(state, x, mask, rest, end, columns, WIDTH, 1, WINNERS)
    )

    place = span.to(tl.int64) * WIDTH + columns
    tl.store(out + place, tl.where(any_row, top, 0.0).to(out.dtype.element_ty), columns < WIDTH)
    if WINNERS:
        if chunk_max_pooled is not None:
            # A chunk that won stands under its first row.
            chunked = (winner >= first_chunk * CHUNK) & (winner < rest) & (columns < WIDTH)
            in_chunk = chunk_winners + (winner // CHUNK).to(tl.int64) * WIDTH + columns
            winner = tl.where(chunked, tl.load(in_chunk, chunked, other=0), winner)
        tl.store(winners + place, tl.where(any_row, winner, -1), columns < WIDTH)


def pool_tile(width: int, rows_a_span: int, winners: bool) -> PoolTile:
    """Short spans get one warp, whose threads each own columns; long ones get many rows at once."""
    columns = max(triton.next_power_of_2(width), 16)
    if rows_a_span >= _LONG_SPAN.value:
        return PoolTile(64, min(columns, 64), 4)
    return PoolTile(4 if winners else 8, min(columns, 256), 1)


def chunk_tile(width: int, winners: bool) -> PoolTile:
    return PoolTile(16 if winners else 32, min(max(triton.next_power_of_2(width), 16), 128), 4)


def pool_spans(
    x: Tensor,
    starts: Tensor,
    ends: Tensor,
    mask: Tensor | None = None,
    winners: Tensor | None = None,
) -> Tensor:
    """[S, C]. `winners`, if given, is filled with the row of each first maximum, or -1."""
    x, starts, ends = x.contiguous(), starts.contiguous(), ends.contiguous()
    mask = None if mask is None else mask.contiguous().view(torch.int8)
    (tokens, width), spans = x.shape, starts.shape[0]
    out = x.new_empty(spans, width)
    if spans == 0:
        return out
    tile = pool_tile(width, tokens // spans, winners is not None)
    with chips.launching_on(x):
        chunks: tuple[Tensor | None, ...] = (None, None, None)
        if tokens > _FEWEST_TOKENS_TO_CHUNK:
            chunks = _pool_chunks(x, starts, ends, mask, winners is not None)
        span_kernel[(spans * triton.cdiv(width, tile.columns),)](
            x, starts, ends, mask, *chunks, tokens, out, winners, width, tile, num_warps=tile.warps
        )
    return out


def _pool_chunks(
    x: Tensor, starts: Tensor, ends: Tensor, mask: Tensor | None, keep_winners: bool
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    tokens, width = x.shape
    count = tokens // CHUNK.value
    hull = starts.new_empty(2)
    _hull_kernel[(1,)](starts, ends, starts.shape[0], hull, 8192, num_warps=16)
    max_pooled = x.new_empty(count, width)
    winners = starts.new_empty(count, width) if keep_winners else None
    counted = None if mask is None else mask.new_empty(count)
    tile = chunk_tile(width, keep_winners)
    column_tiles = triton.cdiv(width, tile.columns)
    # Few enough programs to cost little when no span is long.
    programs = min(count, triton.cdiv(16 * chips.of(x.device).multiprocessors, column_tiles))
    _chunk_kernel[programs, column_tiles](
        x, mask, hull, tokens, max_pooled, winners, counted, width, tile, num_warps=tile.warps
    )
    return max_pooled, winners, counted


@triton.jit(do_not_specialize=["size"])
def _scatter_kernel(
    grad_max_pooled, winners, size, grad_x, WIDTH: tl.constexpr, BLOCK: tl.constexpr
):
    items = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    winner = tl.load(winners + items, items < size, other=-1)
    grad = tl.load(grad_max_pooled + items, items < size, other=0.0).to(tl.float32)
    # Overlapping spans can share a winner. Two addends commute, so it takes three to vary.
    place = winner.to(tl.int64) * WIDTH + items % WIDTH
    tl.atomic_add(grad_x + place, grad, winner >= 0, sem="relaxed")


def scatter_to_winners(grad_max_pooled: Tensor, winners: Tensor, tokens: int) -> Tensor:
    size, width = winners.numel(), winners.shape[1]
    grad_x = grad_max_pooled.new_zeros(tokens, width, dtype=torch.float32)
    with chips.launching_on(grad_max_pooled):
        _scatter_kernel[(triton.cdiv(size, _SCATTER_BLOCK),)](
            grad_max_pooled.contiguous(), winners, size, grad_x, width, _SCATTER_BLOCK
        )
    return grad_x.to(grad_max_pooled.dtype)
