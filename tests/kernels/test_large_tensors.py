"""Rows whose place in memory is past 2**31 elements. Most of each tensor is never touched."""

import pytest
import torch

from tests.kernels.support import DEVICE, assert_close, int32, random
from tests.kernels.test_attention import exact_attention
from tests.kernels.test_conv import exact_conv
from utterly_kernels import dilated_conv1d
from utterly_kernels.attention.kernels import attend
from utterly_kernels.conv.kernels.backward import gate_gradient
from utterly_kernels.conv.kernels.forward import convolve
from utterly_kernels.conv.shapes import ConvShape
from utterly_kernels.span_pool.kernels import pool_spans


@pytest.fixture
def huge(poisoned_memory):
    torch.use_deterministic_algorithms(False)  # which would fill all 4 GB
    return lambda width: torch.empty(2**31 // width + 8, width, dtype=torch.float16, device=DEVICE)


def test_conv_rows(huge):
    x = huge(2**22)
    x[:, :16] = random(len(x), 16)
    weight, bias = random(16, 3, 16, dtype=x.dtype), random(16, dtype=x.dtype)
    y = convolve(x, weight, bias, int32([0, len(x)]), ConvShape.of(16, 16, (3,), 1, False))
    assert_close(y, exact_conv(x[:, :16], weight, bias, [len(x)], 1, False))
    assert torch.equal(gate_gradient(x[:, :16], None, None, False)[0], x[:, :16])


def test_pooled_rows(huge):
    x = huge(2048)
    x[-5:] = random(5, 2048)
    bounds = int32([len(x) - 5, len(x)])
    w, b = random(2048, dtype=x.dtype, scale=0.02), random(1, dtype=x.dtype)
    exact, _ = exact_attention(x[-5:].double(), w.double(), b.double(), [5])
    assert_close(attend(x, w, b, bounds)[0], exact)
    assert torch.equal(pool_spans(x, bounds[:1], bounds[1:])[0], x[-5:].amax(0))


@pytest.mark.gpu
def test_conv_output_and_gradients(huge):
    x = huge(64).zero_()
    x[-8:] = random(8, 64)
    tail = x[-8:].double().requires_grad_()
    weight, bias = random(64, 3, 64, dtype=x.dtype).requires_grad_(), random(64, dtype=x.dtype)
    y = dilated_conv1d(x.requires_grad_(), weight, bias, int32([0, len(x) - 8, len(x)]))
    exact = exact_conv(tail, weight, bias, [8], 1, False)
    assert_close(y[-8:], exact)
    grad_x, grad_weight = torch.autograd.grad(y, (x, weight), x.detach())
    exact_x, exact_weight = torch.autograd.grad(exact, (tail, weight), tail.detach())
    assert_close(grad_x[-8:], exact_x)
    assert_close(grad_weight, exact_weight.double())
