"""`span_max_pool`: its checks, its custom ops and their autograd."""

from typing import Any

import torch
from torch import Tensor

from utterly_kernels.arguments import (
    Backend,
    can_read,
    check,
    check_indices,
    check_rows,
    uses_triton,
)
from utterly_kernels.span_pool.reference import span_max_pool_reference


def span_max_pool(
    x: Tensor,
    starts: Tensor,
    ends: Tensor,
    *,
    mask: Tensor | None = None,
    backend: Backend | None = None,
) -> Tensor:
    """The maximum of each channel over each span: [S, C].

    An empty or wholly masked span gives zeros. At a tie the first token gets the gradient.

    Args:
        x: [T, C].
        starts: int32 or int64 [S]. Spans may overlap, and come in any order.
        ends: likewise, and exclusive.
        mask: bool [T], True where a token counts.
        backend: "triton", "torch", or None for the best one on the input's device.
    """
    check_rows("x", x)
    check_indices("starts", starts, "spans", x)
    check_indices("ends", ends, starts.shape[0], x)
    if mask is not None:
        check("mask", mask, (x.shape[0],), x, torch.bool)
    if can_read(starts) and ((starts < 0) | (ends < starts) | (ends > x.shape[0])).any():
        raise ValueError(f"every span must have 0 <= start <= end <= {x.shape[0]}")
    starts, ends = starts.int(), ends.int()
    if not uses_triton(backend, x):
        return span_max_pool_reference(x, starts, ends, mask)
    keep_winners = torch.is_grad_enabled() and x.requires_grad
    max_pooled: Tensor = span_pool_op(x, starts, ends, mask, keep_winners)[0]
    return max_pooled


@torch.library.custom_op("utterly::span_max_pool", mutates_args=())
def span_pool_op(
    x: Tensor, starts: Tensor, ends: Tensor, mask: Tensor | None, keep_winners: bool
) -> tuple[Tensor, Tensor]:
    from utterly_kernels.span_pool.kernels import pool_spans

    winners = starts.new_empty(starts.shape[0] if keep_winners else 0, x.shape[1])
    return pool_spans(x, starts, ends, mask, winners if keep_winners else None), winners


@span_pool_op.register_fake
def _(
    x: Tensor, starts: Tensor, ends: Tensor, mask: Tensor | None, keep_winners: bool
) -> tuple[Tensor, Tensor]:
    spans, channels = starts.shape[0], x.shape[1]
    return x.new_empty(spans, channels), starts.new_empty(spans if keep_winners else 0, channels)


@torch.library.custom_op("utterly::span_max_pool_backward", mutates_args=())
def span_pool_backward_op(grad_max_pooled: Tensor, winners: Tensor, tokens: int) -> Tensor:
    from utterly_kernels.span_pool.kernels import scatter_to_winners

    return scatter_to_winners(grad_max_pooled, winners, tokens)


@span_pool_backward_op.register_fake
def _(grad_max_pooled: Tensor, winners: Tensor, tokens: int) -> Tensor:
    return grad_max_pooled.new_empty(tokens, grad_max_pooled.shape[1])


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.tokens = inputs[0].shape[0]
    ctx.save_for_backward(output[1])


def _backward(ctx: Any, grad_max_pooled: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    return span_pool_backward_op(grad_max_pooled, *ctx.saved_tensors, ctx.tokens), *[None] * 4


span_pool_op.register_autograd(_backward, setup_context=_save)
