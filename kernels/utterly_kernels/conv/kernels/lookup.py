"""A conv over embeddings, as table lookups: it is linear, so each tap folds into the table."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from utterly_kernels import chips
from utterly_kernels.bounds import find_sequence, sequence_rows
from utterly_kernels.conv.shapes import ConvShape

_TILE_SIZE = 1024


def fold_embedding(embedding: Tensor, weight: Tensor, dtype: torch.dtype) -> Tensor:
    """What each token adds at each tap, [V, taps, Cout], from [V, E] and [Cout, taps, E]."""
    # In float64, so that neither TF32 nor autocast can round it twice.
    wide = embedding.double()
    return torch.stack([(wide @ tap.double().T).to(dtype) for tap in weight.unbind(1)], dim=1)


@triton.jit(do_not_specialize=["tokens", "sequences", "vocabulary"])
def _lookup_kernel(
    ids, table, bias, offsets, tokens, sequences, vocabulary, out,
    RELU: tl.constexpr, CONV: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    wanted = columns < CONV.outputs
    start, end = 0, tokens
    if offsets is not None:
        sequence = find_sequence(offsets, sequences, rows)
        start, end = sequence_rows(offsets, sequences, sequence, tokens)
    for tower in tl.static_range(tl.constexpr(CONV.towers)):
        y = tl.zeros((ROWS, COLUMNS), tl.float32)
        # Unrolled, so that all of a row's lookups are in flight at once.
        for tap in tl.static_range(tl.constexpr(CONV.taps[tower])):
            source = rows + (CONV.first_shifts[tower] + tap * CONV.step)
            token = tl.load(ids + source, (source >= start) & (source < end), other=-1)
            entry = token.to(tl.int64) * CONV.all_taps + (tower * CONV.taps[0] + tap)
            known = (token >= 0) & (token < vocabulary) & wanted
            y += tl.load(table + entry * CONV.outputs + columns, known, other=0.0).to(tl.float32)
        y += tl.load(bias + tower * CONV.outputs + columns, wanted).to(tl.float32)
        if RELU:
            y = tl.maximum(y, 0.0, propagate_nan=tl.PropagateNan.ALL)
        if offsets is None:
            y = tl.where(tl.load(ids + rows, rows < tokens, other=-1) >= 0, y, 0.0)
        place = (rows.to(tl.int64) * CONV.towers + tower) * CONV.outputs + columns
        tl.store(out + place, y.to(out.dtype.element_ty), (rows < tokens) & wanted)


def convolve_tokens(
    ids: Tensor,
    table: Tensor,
    bias: Tensor,
    offsets: Tensor | None,
    shape: ConvShape,
    *,
    relu: bool,
) -> Tensor:
    """`convolve` on the embeddings of `ids` [T], given their folded table. All are contiguous.

    Without offsets, `ids` are those of a `Stream`, and its gaps come out as zeros.
    """
    tokens, sequences = ids.shape[0], 0 if offsets is None else offsets.shape[0] - 1
    out = table.new_empty(tokens, shape.towers * shape.outputs)
    columns = min(max(triton.next_power_of_2(shape.outputs), 16), 128)
    rows = _TILE_SIZE // columns
    with chips.launching_on(table):
        _lookup_kernel[triton.cdiv(tokens, rows), triton.cdiv(shape.outputs, columns)](
            ids, table, bias, offsets, tokens, sequences, table.shape[0], out,
            relu, shape, rows, columns,
        )  # fmt: skip
    return out
