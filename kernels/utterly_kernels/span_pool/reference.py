"""`span_max_pool` in plain torch."""

import torch
from torch import Tensor


def span_max_pool_reference(x: Tensor, starts: Tensor, ends: Tensor, mask: Tensor | None) -> Tensor:
    """Gathers each span's first maximum, so that one token gets the gradient at a tie."""
    if x.shape[0] == 0:
        return x.sum(0, keepdim=True).repeat(starts.shape[0], 1)
    winners = _first_argmax(x.detach(), starts, ends, mask)
    return torch.where(winners >= 0, x.gather(0, winners.clamp(min=0)), 0)


# An op of its own, as its sizes depend on values, which torch.compile cannot trace.
@torch.library.custom_op(
    "utterly::first_argmax", mutates_args=(), tags=(torch.Tag.cudagraph_unsafe,)
)
def _first_argmax(x: Tensor, starts: Tensor, ends: Tensor, mask: Tensor | None) -> Tensor:
    """The row of each span's first maximum, or -1: int64 [S, C]."""
    tokens, shape = x.shape[0], (starts.shape[0], x.shape[1])
    starts = starts.long().clamp(min=0)
    lengths = (ends.clamp(max=tokens) - starts).clamp(min=0)
    spans = torch.repeat_interleave(lengths)  # a span for each row of each span
    rows = torch.arange(len(spans), device=x.device) + (starts + lengths - lengths.cumsum(0))[spans]
    if mask is not None:
        spans, rows = spans[mask[rows]], rows[mask[rows]]
    values = x.index_select(0, rows)
    index = spans[:, None].expand_as(values)
    max_pooled = values.new_full(shape, -torch.inf).scatter_reduce_(0, index, values, "amax")
    wins = (values == max_pooled.index_select(0, spans)) | values.isnan()
    candidates = torch.where(wins, rows[:, None], tokens)
    return rows.new_full(shape, -1).scatter_reduce_(
        0, index, candidates, "amin", include_self=False
    )


@_first_argmax.register_fake
def _(x: Tensor, starts: Tensor, ends: Tensor, mask: Tensor | None) -> Tensor:
    return x.new_empty(starts.shape[0], x.shape[1], dtype=torch.int64)
