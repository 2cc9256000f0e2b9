"""`attention_pool`: its checks, its custom ops and their autograd."""

from typing import Any

import torch
from torch import Tensor

from utterly_kernels.arguments import (
    Backend,
    autocast,
    check,
    check_rows,
    checked_bias,
    checked_offsets,
    uses_triton,
)
from utterly_kernels.attention.reference import attention_pool_reference

# A program holds whole rows, as a row's score needs every channel.
MOST_CHANNELS = 8192


def attention_pool(
    h: Tensor, w: Tensor, b: Tensor | None, offsets: Tensor, *, backend: Backend | None = None
) -> tuple[Tensor, Tensor]:
    """Each packed sequence's weighted sum [B, C], and the weights [T].

    The weights are softmax(tanh(h @ w + b)) over a sequence. An empty sequence gives zeros.

    Args:
        h: [T, C], the sequences one after another.
        w: [C].
        b: [1], or None.
        offsets: int32 or int64 [B + 1], rising from 0 to T.
        backend: "triton", "torch", or None for the best one on the input's device.
    """
    h, w, b = autocast(h), autocast(w), autocast(b)
    check_rows("h", h)
    check("w", w, (h.shape[1],), h)
    b = checked_bias("b", b, 1, h)
    offsets = checked_offsets(offsets, h)
    too_wide = h.shape[1] > MOST_CHANNELS
    if too_wide and backend == "triton":
        raise ValueError(f"backend='triton' takes {MOST_CHANNELS} channels, not {h.shape[1]}")
    if not uses_triton(backend, h) or too_wide:
        return attention_pool_reference(h, w, b, offsets)
    pooled, weights = attention_op(h, w, b, offsets)
    return pooled.to(h.dtype), weights.to(h.dtype)


@torch.library.custom_op("utterly::attention_pool", mutates_args=())
def attention_op(h: Tensor, w: Tensor, b: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
    """Both results are fp32: the backward pass takes differences of them."""
    from utterly_kernels.attention.kernels import attend

    return attend(h, w, b, offsets)


@attention_op.register_fake
def _(h: Tensor, w: Tensor, b: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
    pooled = h.new_empty(offsets.shape[0] - 1, h.shape[1], dtype=torch.float32)
    return pooled, pooled.new_empty(h.shape[0])


@torch.library.custom_op("utterly::attention_pool_backward", mutates_args=())
def attention_backward_op(
    grad_pooled: Tensor,
    grad_weights: Tensor,
    h: Tensor,
    w: Tensor,
    b: Tensor,
    offsets: Tensor,
    pooled: Tensor,
    weights: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    from utterly_kernels.attention.kernels import attend_backward

    return attend_backward(grad_pooled, grad_weights, h, w, b, offsets, pooled, weights)


@attention_backward_op.register_fake
def _(
    grad_pooled: Tensor, grad_weights: Tensor, h: Tensor, *rest: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    return h.new_empty(h.shape), h.new_empty(h.shape[1]), h.new_empty(1)


def _save(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs, *output)


def _backward(ctx: Any, grad_pooled: Tensor, grad_weights: Tensor) -> tuple[Tensor | None, ...]:
    return *attention_backward_op(grad_pooled, grad_weights, *ctx.saved_tensors), None


attention_op.register_autograd(_backward, setup_context=_save)
