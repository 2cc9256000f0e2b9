"""`dilated_conv1d` and the launchers of the conv's kernels, in plain torch."""

from collections.abc import Iterable
from functools import reduce
from itertools import starmap

import torch
from torch import Tensor
from torch.nn import functional

from utterly_kernels.conv.operands import Skip, Spans, Stream
from utterly_kernels.conv.shapes import ConvShape, left_padding
from utterly_kernels.packed import sequence_of_rows
from utterly_kernels.span_pool.reference import span_max_pool_reference

# oneDNN and cuDNN plan once for each length that they meet.
_LENGTH_STEP = 128
# Past this padding along an image's row, oneDNN's weight gradient can be a hundred times slower.
_WIDEST_ALONG_A_ROW = 128


def dilated_conv1d_reference(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    offsets: Tensor,
    dilation: int,
    causal: bool,
    relu: bool,
    residual: Tensor | None,
) -> Tensor:
    """One channels-last conv over the sequences, laid out with zeros between them."""
    tokens, taps = x.shape[0], weight.shape[1]
    padding = (taps - 1) * dilation
    left = left_padding(taps, dilation, causal)
    gap = max(left, padding - left)
    positions = torch.arange(tokens, device=x.device) + gap * sequence_of_rows(offsets, tokens)
    length = tokens + gap * (offsets.shape[0] - 1) + padding
    stream = x.new_zeros((length // _LENGTH_STEP + 1) * _LENGTH_STEP, x.shape[1])
    stream.index_copy_(0, positions + left, x)
    if padding <= _WIDEST_ALONG_A_ROW:
        image, kernel, spacing = stream[None], weight[:, None], (1, dilation)
    else:  # in rows of `dilation` tokens, the taps lie down a column
        whole_rows = functional.pad(stream, (0, 0, 0, -stream.shape[0] % dilation))
        image, kernel, spacing = whole_rows.unflatten(0, (-1, dilation)), weight[:, :, None], (1, 1)
    y = functional.conv2d(
        image[None].permute(0, 3, 1, 2), kernel.permute(0, 3, 1, 2), bias, dilation=spacing
    )
    y = y.permute(0, 2, 3, 1).flatten(0, 2).index_select(0, positions)
    if relu:
        y = y.relu()
    return y if residual is None else (y + residual).relu()


def convolve_reference(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    offsets: Tensor,
    shape: ConvShape,
    *,
    relu: bool = False,
    residual: Tensor | Skip | None = None,
    spans: Spans | None = None,
) -> Tensor:
    """`convolve`, in the type of its operands. Rows past the last offset are not comparable."""
    sequences = sequence_of_rows(offsets, x.shape[0])
    return _pooled(_towers(x, weight, bias, sequences, shape, relu, residual), spans)


def convolve_stream_reference(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    stream: Stream,
    shape: ConvShape,
    *,
    relu: bool = False,
    residual: Tensor | Skip | None = None,
    spans: Spans | None = None,
) -> Tensor:
    """`convolve_stream`, in the type of its operands."""
    y = _towers(x, weight, bias, torch.zeros_like(stream.ids), shape, relu, residual)
    return _pooled(_without_gaps(y, stream.ids), spans)


def convolve_tokens_reference(
    ids: Tensor,
    table: Tensor,
    bias: Tensor,
    offsets: Tensor | None,
    shape: ConvShape,
    *,
    relu: bool,
) -> Tensor:
    """`convolve_tokens`, in the type of `bias`, so that a large table need not be widened."""
    sequences = torch.zeros_like(ids) if offsets is None else sequence_of_rows(offsets, len(ids))
    towers = []
    for tower, taps in enumerate(table.split(list(shape.taps), dim=1)):
        terms = (_without_gaps(tap[ids].to(bias.dtype), ids) for tap in taps.unbind(1))
        towers.append(_sum_of_taps(terms, sequences, shape, tower))
    y = torch.cat(towers, dim=1) + bias
    y = y.relu() if relu else y
    return _without_gaps(y, ids) if offsets is None else y


def _towers(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    sequences: Tensor,
    shape: ConvShape,
    relu: bool,
    residual: Tensor | Skip | None,
) -> Tensor:
    towers = []
    for tower, taps in enumerate(weight.split(list(shape.taps), dim=1)):
        own = x[:, -shape.inputs :] if tower else x[:, : shape.inputs]
        towers.append(
            _sum_of_taps((own @ tap.T for tap in taps.unbind(1)), sequences, shape, tower)
        )
    y = torch.cat(towers, dim=1) + bias
    y = y.relu() if relu else y
    if isinstance(residual, Skip):
        skip = residual
        residual = _towers(skip.x, skip.weight, skip.bias, sequences, skip.shape, False, None)
    if residual is None:
        return y
    return (y + residual.repeat(1, y.shape[1] // residual.shape[1])).relu()


def _sum_of_taps(
    terms: Iterable[Tensor], sequences: Tensor, shape: ConvShape, tower: int
) -> Tensor:
    """Moves each tap's term, [T, Cout], to the rows of the same sequence that read it."""
    rows = torch.arange(len(sequences), device=sequences.device)

    def moved(tap: int, term: Tensor) -> Tensor:
        wanted = rows + (shape.first_shifts[tower] + tap * shape.step)
        source = wanted.clamp(0, len(rows) - 1)
        inside = (source == wanted) & (sequences[source] == sequences)
        return torch.where(inside[:, None], term[source], 0)

    return reduce(torch.add, starmap(moved, enumerate(terms)))


def _without_gaps(y: Tensor, ids: Tensor) -> Tensor:
    return torch.where(ids[:, None] >= 0, y, 0)


def _pooled(y: Tensor, spans: Spans | None) -> Tensor:
    return y if spans is None else span_max_pool_reference(y, spans.starts, spans.ends, None)
