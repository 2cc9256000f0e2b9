"""`dilated_conv1d`: its checks, its custom ops and their autograd."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from utterly_kernels.arguments import (
    Backend,
    autocast,
    check,
    check_count,
    check_rows,
    checked_bias,
    checked_offsets,
    uses_triton,
)
from utterly_kernels.conv.reference import dilated_conv1d_reference
from utterly_kernels.conv.shapes import ConvShape

_MOST_PADDING = 2**24
_X, _WEIGHT, _BIAS, _RESIDUAL = 0, 1, 2, 4  # their places among `conv_op`'s arguments


def dilated_conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    offsets: Tensor,
    *,
    dilation: int = 1,
    causal: bool = False,
    relu: bool = False,
    residual: Tensor | None = None,
    backend: Backend | None = None,
) -> Tensor:
    """Convolves each packed sequence by itself, with zeros past its edges: [T, Cout].

    y = conv + bias; then relu(y) if `relu`; then relu(y + residual) if a residual is given.

    Args:
        x: [T, Cin], the sequences one after another.
        weight: [Cout, K, Cin], with the taps in torch's order.
        bias: [Cout], or None.
        offsets: int32 or int64 [B + 1], rising from 0 to T.
        causal: puts all padding on the left. Otherwise an odd position goes on the right.
        residual: [T, Cout].
        backend: "triton", "torch", or None for the best one on the input's device.
    """
    x, weight, bias, residual = autocast(x), autocast(weight), autocast(bias), autocast(residual)
    check_rows("x", x)
    check("weight", weight, ("outputs", "taps", x.shape[1]), x)
    bias = checked_bias("bias", bias, weight.shape[0], x)
    offsets = checked_offsets(offsets, x)
    if residual is not None:
        check("residual", residual, (x.shape[0], weight.shape[0]), x)
    if not 0 < weight.numel() < 2**31:
        raise ValueError(f"weight must have 1 to 2**31 - 1 elements, not {weight.numel()}")
    check_count("dilation", dilation)
    if weight.shape[1] * dilation > _MOST_PADDING:
        raise ValueError(f"taps times dilation must not pass {_MOST_PADDING}")
    if not uses_triton(backend, x):
        return dilated_conv1d_reference(x, weight, bias, offsets, dilation, causal, relu, residual)
    return tower_conv1d(
        x, weight, bias, offsets, [weight.shape[1]], dilation, causal, relu=relu, residual=residual
    )


def tower_conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    offsets: Tensor,
    taps: list[int],
    dilation: int,
    causal: bool,
    *,
    relu: bool,
    residual: Tensor | None = None,
) -> Tensor:
    """The convs of one or two towers in each launch, unchecked: [T, towers * Cout].

    The weights are joined along the taps, and the biases end to end. `x` and `residual` are each
    one tower wide, and shared, or have columns for each tower.
    """
    x, weight, bias, residual = autocast(x), autocast(weight), autocast(bias), autocast(residual)
    # After the residual is added, y no longer shows where the first ReLU let a value through.
    keep_active = (
        relu
        and residual is not None
        and torch.is_grad_enabled()
        and (x.requires_grad or weight.requires_grad or bias.requires_grad)
    )
    y: Tensor
    y, _ = conv_op(x, weight, bias, offsets, residual, taps, dilation, causal, relu, keep_active)
    return y


def _shape(weight: Tensor, taps: Sequence[int], dilation: int, causal: bool) -> ConvShape:
    return ConvShape.of(weight.shape[2], weight.shape[0], tuple(taps), dilation, causal)


@torch.library.custom_op("utterly::dilated_conv1d", mutates_args=())
def conv_op(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    offsets: Tensor,
    residual: Tensor | None,
    taps: list[int],
    dilation: int,
    causal: bool,
    relu: bool,
    keep_active: bool,
) -> tuple[Tensor, Tensor]:
    from utterly_kernels.conv.kernels.forward import convolve

    active = x.new_empty(x.shape[0] if keep_active else 0, bias.shape[0], dtype=torch.int8)
    y = convolve(
        x,
        weight,
        bias,
        offsets,
        _shape(weight, taps, dilation, causal),
        relu=relu,
        residual=residual,
        active=active if keep_active else None,
    )
    return y, active


@conv_op.register_fake
def _(x: Tensor, weight: Tensor, bias: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    tokens, outputs, keep_active = x.shape[0], bias.shape[0], rest[-1]
    active = x.new_empty(tokens if keep_active else 0, outputs, dtype=torch.int8)
    return x.new_empty(tokens, outputs), active


@torch.library.custom_op("utterly::dilated_conv1d_backward", mutates_args=())
def conv_backward_op(
    grad_y: Tensor,
    x: Tensor,
    weight: Tensor,
    offsets: Tensor,
    y: Tensor | None,
    active: Tensor | None,
    taps: list[int],
    dilation: int,
    causal: bool,
    wanted: list[bool],
) -> list[Tensor]:
    """Those wanted of the gradients for each tower's x, the weight, the bias and the residual."""
    from utterly_kernels.conv.kernels.backward import gate_gradient, weight_gradient
    from utterly_kernels.conv.kernels.forward import convolve

    for_x, for_weight, for_bias, for_residual = wanted
    shape = _shape(weight, taps, dilation, causal)
    grad_conv, grad_bias, grad_residual = gate_gradient(grad_y, y, active, for_residual)
    grads = [
        convolve(grad_conv, weight, None, offsets, shape.adjoint()) if for_x else None,
        weight_gradient(grad_conv, x, offsets, shape) if for_weight else None,
        grad_bias if for_bias else None,
        grad_residual,
    ]
    return [grad for grad in grads if grad is not None]


@conv_backward_op.register_fake
def _(grad_y: Tensor, x: Tensor, weight: Tensor, *rest: Any) -> list[Tensor]:
    towers = grad_y.shape[1] // weight.shape[0]
    shapes = ((x.shape[0], towers * weight.shape[2]), weight.shape, grad_y.shape[1:], grad_y.shape)
    return [x.new_empty(shape) for shape, wanted in zip(shapes, rest[-1], strict=True) if wanted]


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    x, weight, _, offsets, residual, *ctx.shape, relu, keep_active = inputs
    ctx.widths = {_X: x.shape[1]} | ({} if residual is None else {_RESIDUAL: residual.shape[1]})
    y, active = output
    clipped = relu or residual is not None
    ctx.save_for_backward(
        x, weight, offsets, y if clipped else None, active if keep_active else None
    )
    ctx.set_materialize_grads(False)


def _backward(ctx: Any, grad_y: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    if grad_y is None:
        return (None,) * len(ctx.needs_input_grad)
    wanted = [ctx.needs_input_grad[index] for index in (_X, _WEIGHT, _BIAS, _RESIDUAL)]
    found = iter(conv_backward_op(grad_y, *ctx.saved_tensors, *ctx.shape, wanted))
    grads = [next(found) if needed else None for needed in ctx.needs_input_grad]
    for index, width in ctx.widths.items():
        grad = grads[index]
        if grad is not None and grad.shape[1] > width:  # the towers shared this input
            grads[index] = grad[:, :width] + grad[:, width:]
    return tuple(grads)


conv_op.register_autograd(_backward, setup_context=_save)
