"""No kernel touches memory outside its tensors, whatever its indices hold.

Every interpreted test runs under the bounds check. These show that it works, and add wild indices.
"""

import pkgutil
from importlib import import_module

import pytest
import torch
import triton
import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.errors import InterpreterError
from triton.tools.tensor_descriptor import TensorDescriptor

import utterly_kernels
from tests.conftest import HAS_GPU
from tests.kernels.support import int32, random
from utterly_kernels.attention.kernels import attend, attend_backward
from utterly_kernels.conv.kernels.backward import gate_gradient, weight_gradient
from utterly_kernels.conv.kernels.forward import convolve
from utterly_kernels.conv.kernels.lookup import convolve_tokens
from utterly_kernels.conv.kernels.stream import convolve_stream
from utterly_kernels.conv.operands import Skip, Spans, Stream
from utterly_kernels.conv.shapes import ConvShape
from utterly_kernels.conv.tiles import ConvTile
from utterly_kernels.span_pool import kernels as span_pool
from utterly_kernels.weight_norm.kernels import normalise, normalise_backward

pytestmark = pytest.mark.skipif(HAS_GPU, reason="the bounds check is in the interpreter")

TOKENS = 265  # a ragged last tile, and room for a span that is pooled in chunks
INDICES = {
    "right": [0, 0, 1, TOKENS - 3, TOKENS],
    "out of order": [TOKENS, 40, 3, 41, 0, 17, 16, 18],
    "far outside": [-(2**31), 2**31 - 1, 5, -7, 2**30],
}


@triton.jit
def _move(source, target, READ: tl.constexpr, WRITE: tl.constexpr, ATOMIC: tl.constexpr):
    """Moves eight values, from `READ` elements on to `WRITE` elements on."""
    values = tl.load(source + READ + tl.arange(0, 8))
    if ATOMIC:
        tl.atomic_add(target + WRITE + tl.arange(0, 8), values)
    else:
        tl.store(target + WRITE + tl.arange(0, 8), values)


@triton.jit
def _move_by_tma(source, target):
    target.store([0], source.load([0]))


@pytest.mark.parametrize(
    ("read", "write", "atomic", "message"),
    [
        (1, 0, False, "read at element 8 of a torch.float32 tensor of shape"),
        (-1, 0, False, "read at element -1"),
        (0, 1, False, "write at element 8"),
        (0, -8, False, "write at element -8"),  # all of it in the other argument
        (0, 1, True, "atomic at element 8"),
    ],
)
def test_a_stray_access_is_stopped_before_it_happens(read, write, atomic, message):
    memory = torch.arange(32.0)
    with pytest.raises(InterpreterError, match=message):
        _move[(1,)](memory[8:16], memory[16:24], read, write, atomic)
    assert torch.equal(memory, torch.arange(32.0))
    _move[(1,)](memory[8:16], memory[16:24], 0, 0, False)
    assert torch.equal(memory[16:24], memory[8:16])


def test_a_read_between_the_rows_of_a_view_is_stopped():
    with pytest.raises(InterpreterError, match="read at element 4"):
        _move[(1,)](torch.zeros(4, 6)[:, :4], torch.zeros(8), 0, 0, False)


@pytest.mark.parametrize(("sizes", "verb"), [((4, 8), "read"), ((8, 4), "write")])
def test_a_descriptor_larger_than_its_tensor_is_stopped(sizes, verb):
    descriptors = (TensorDescriptor(torch.zeros(size), [8], [1], [8]) for size in sizes)
    with pytest.raises(InterpreterError, match=f"{verb} at element 4"):
        _move_by_tma[(1,)](*descriptors)


def test_one_of_our_kernels_is_stopped_when_an_operand_is_short():
    x, weight, bias = half(5, 8), half(8, 3, 8), half(7)
    with pytest.raises(InterpreterError, match=r"read at element 7 .* shape \[7\]"):
        convolve(x, weight, bias, int32([0, 5]), ConvShape.of(8, 8, (3,), 1, False))


def half(*shape):
    return random(*shape, dtype=torch.float16, scale=0.1)


def run_convs(indices):
    shape = ConvShape.of(8, 24, (1, 2), 3, False)  # no width fills a block
    x, weight, bias, y = half(TOKENS, 16), half(24, 3, 8), half(48), half(TOKENS, 48)
    skip, spans = Skip(half(TOKENS, 8), half(24, 2, 8), bias), Spans(indices[:-1], indices[1:])
    ids = indices.repeat(TOKENS)[:TOKENS]
    copied, masked = (ConvTile(128, 32, 0, 16, 4, 3, tma) for tma in (True, False))
    active = torch.empty(y.shape, dtype=torch.int8)
    convolve(x, weight, bias, indices, shape, residual=y, active=active, tile=copied)
    convolve(x, weight, bias, indices, shape, residual=skip, spans=spans, tile=masked)
    least, most = (Stream(ids, used[None]) for used in indices.aminmax())
    for stream, residual, pooled in ((least, y, None), (most, y, None), (most, skip, spans)):
        convolve_stream(
            x, weight, bias, stream, shape, residual=residual, spans=pooled, tile=copied
        )
    for offsets in (indices, None):
        convolve_tokens(ids, half(5, 3, 24), bias, offsets, shape, relu=True)
    gate_gradient(half(TOKENS, 50)[:, 1:49], y, active, for_residual=True)
    convolve(y, weight, None, indices, shape.adjoint(), tile=copied)
    weight_gradient(y, x, indices, shape)


def run_pools(indices):
    x, starts, ends = half(TOKENS, 5), indices[:-1], indices[1:]
    winners = starts.new_empty(len(starts), 5)
    max_pooled = span_pool.pool_spans(x, starts, ends, x[:, 0] > 0, winners)
    span_pool.scatter_to_winners(max_pooled, winners, TOKENS)
    operands = (x, half(5), half(1), indices)
    results = attend(*operands)
    attend_backward(*results, *operands, *results)


def run_weight_norm():
    directions, lengths = [random(2, taps, 7) for taps in (1, 3)], [random(2, 1, 1)] * 2
    normalise_backward(normalise(directions, lengths, torch.float16), directions, lengths)


def every_kernel():
    modules = pkgutil.walk_packages(utterly_kernels.__path__, "utterly_kernels.")
    return {
        name
        for module in modules
        for name, value in vars(import_module(module.name)).items()
        if isinstance(value, interpreter.InterpretedFunction) and name.endswith("_kernel")
    }


@pytest.mark.parametrize("indices", INDICES.values(), ids=INDICES)
def test_every_kernel_stays_in_bounds(monkeypatch, indices):
    launched, launch = set(), interpreter.GridExecutor.__call__

    def launch_and_record(executor, *args, **kwargs):
        launched.add(executor.fn.__name__)
        return launch(executor, *args, **kwargs)

    monkeypatch.setattr(interpreter.GridExecutor, "__call__", launch_and_record)
    monkeypatch.setattr(span_pool, "_FEWEST_TOKENS_TO_CHUNK", 0)
    run_convs(int32(indices))
    run_pools(int32(indices))
    run_weight_norm()
    assert launched == every_kernel()
