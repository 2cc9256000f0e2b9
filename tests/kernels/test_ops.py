"""What all three ops promise to torch, and to a caller who gets an argument wrong."""

import pytest
import torch
from torch.overrides import TorchFunctionMode

from tests.conftest import HAS_GPU
from tests.kernels.interpreter import UNREPAIRED_DTYPES
from tests.kernels.support import DEVICE, assert_close, int32, leaves, offsets_of, random
from utterly_kernels import attention_pool, chips, dilated_conv1d, span_max_pool
from utterly_kernels.arguments import obstacle
from utterly_kernels.attention.kernels import attend
from utterly_kernels.attention.ops import attention_op
from utterly_kernels.conv.kernels.forward import convolve
from utterly_kernels.conv.kernels.stream import convolve_stream
from utterly_kernels.conv.operands import Skip, Spans, Stream
from utterly_kernels.conv.ops import conv_op
from utterly_kernels.conv.shapes import ConvShape
from utterly_kernels.conv.tiles import stream_obstacle
from utterly_kernels.span_pool.kernels import pool_spans
from utterly_kernels.span_pool.ops import span_pool_op

TOKENS = 3000 if HAS_GPU else 24


def operands(dtype=torch.float32):
    torch.manual_seed(0)
    shapes = [(TOKENS, 16), (16, 3, 16), (16,), (16,), (1,)]
    return leaves(*(random(*shape, dtype=dtype, scale=0.5) for shape in shapes))


def offsets(first=9):
    return offsets_of([first, 0, TOKENS - first])


def all_three(x, weight, bias, w, b, offsets, backend="triton"):
    y = dilated_conv1d(x, weight, bias, offsets, relu=True, residual=x, backend=backend)
    max_pooled = span_max_pool(y, offsets[:-1], offsets[1:], backend=backend)
    pooled, _ = attention_pool(y, w, b, offsets, backend=backend)
    return torch.cat([max_pooled, pooled], dim=1)


def with_gradients(function, tensors, *rest):
    y = function(*tensors, *rest)
    return y, *torch.autograd.grad(y.float().square().sum(), tensors)


def assert_all_close(results, exacts, slack):
    for result, exact in zip(results, exacts, strict=True):
        assert_close(result, exact.double(), slack=slack, floor=0.01)


def test_opcheck():
    x, weight, bias, w, b = operands()
    for op, arguments in [
        (conv_op, (x, weight, bias, offsets(), leaves(x)[0], [3], 2, False, True, True)),
        (conv_op, (x, weight, bias, offsets(), None, [3], 1, True, False, False)),
        (
            conv_op,
            (x, weight, leaves(bias.repeat(2))[0], offsets(), x, [1, 2], 2, False, True, True),
        ),
        (span_pool_op, (x, offsets()[:-1], offsets()[1:], x[:, 0] > 0, True)),
        (attention_op, (x, w, b, offsets())),
    ]:
        assert set(torch.library.opcheck(op, arguments).values()) == {"SUCCESS"}


@pytest.mark.parametrize("backend", ["triton", "torch"])
def test_compiles_as_one_graph_for_any_lengths(backend):
    compiler = "inductor" if HAS_GPU else "aot_eager"
    compiled = torch.compile(all_three, fullgraph=True, dynamic=True, backend=compiler)
    for first in (9, 17):
        results = with_gradients(compiled, operands(), offsets(first), backend)
        eager = with_gradients(all_three, operands(), offsets(first), backend)
        assert_all_close(results, eager, slack=20)


@pytest.mark.parametrize("backend", ["triton", "torch"])
def test_no_bias_is_a_bias_of_zeros_and_int64_offsets_are_int32_ones(backend):
    x, weight, bias, w, b = operands()

    def results(bias, b, bounds):
        def function(x, weight, w):
            return all_three(x, weight, bias, w, b, bounds, backend)

        return with_gradients(function, (x, weight, w))

    expected = results(torch.zeros_like(bias), torch.zeros_like(b), offsets())
    assert all(map(torch.equal, results(None, None, offsets().long()), expected))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast_narrows_the_operands_and_widens_their_gradients(dtype):
    with torch.autocast(DEVICE, dtype):
        y, *grads = with_gradients(all_three, operands(), offsets())
    narrow_y, *narrow_grads = with_gradients(all_three, operands(dtype), offsets())
    assert y.dtype == dtype
    assert torch.equal(y, narrow_y)
    assert {grad.dtype for grad in grads} == {torch.float32}
    assert_all_close(narrow_grads, grads, slack=2)


@pytest.mark.parametrize("layout", ["column slice", "transposed", "broadcast"])
def test_inputs_and_gradients_need_not_be_contiguous(layout):
    x, weight, bias, *_ = operands()
    grad = {
        "column slice": random(TOKENS, 40)[:, 3:19],  # as `cat` hands back
        "transposed": random(16, TOKENS).T,
        "broadcast": random(16).expand(TOKENS, 16),
    }[layout]
    strided = [tensor.transpose(0, -1).contiguous().transpose(0, -1) for tensor in (x, weight)]
    y = dilated_conv1d(*strided, bias, offsets(), relu=True, backend="triton")
    plain = dilated_conv1d(x, weight, bias, offsets(), relu=True, backend="triton")
    results = (y, *torch.autograd.grad(y, (x, weight, bias), grad))
    expected = (plain, *torch.autograd.grad(plain, (x, weight, bias), grad.contiguous()))
    assert all(map(torch.equal, results, expected))


def test_the_first_call_and_the_next_agree_bit_for_bit():
    runs = [with_gradients(all_three, operands(torch.float16), offsets()) for _ in range(2)]
    assert all(map(torch.equal, *runs))


def test_launchers_never_read_a_tensor_on_the_host():
    class Recorder(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            called.add(function.__name__)
            return function(*args, **kwargs or {})

    called, bounds = set(), offsets()
    x, weight, bias, w, b = (tensor.detach() for tensor in operands(torch.float16))
    shape, skip = ConvShape.of(16, 16, (3,), 1, False), Skip(x, weight[:, :1], bias)
    stream, spans = Stream(int32([0] * TOKENS), bounds[-1:]), Spans(bounds[:1], bounds[1:2])
    with Recorder():
        convolve(x, weight, bias, bounds, shape)
        convolve(x, weight, bias, bounds, shape, residual=skip, spans=spans)
        if stream_obstacle(shape, x.dtype, chips.of(x.device)) is None:
            convolve_stream(x, weight, bias, stream, shape, residual=skip, spans=spans)
        pool_spans(x, bounds[:-1], bounds[1:])
        attend(x, w, b, bounds)
    assert "new_empty" in called
    assert not called & {"item", "tolist", "numpy", "__int__", "__index__", "__bool__"}


@pytest.mark.gpu
def test_a_cuda_graph_follows_new_offsets():
    tensors, bounds = operands(torch.float16), offsets()
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        with_gradients(all_three, tensors, bounds)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        results = with_gradients(all_three, tensors, bounds)
    bounds.copy_(offsets(1700))
    graph.replay()
    expected = with_gradients(all_three, operands(torch.float16), offsets(1700))
    assert all(map(torch.equal, results, expected))


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_kernels_launch_on_the_tensors_gpu():
    there = leaves(*(tensor.to("cuda:1") for tensor in operands()))
    results = with_gradients(all_three, there, offsets().to("cuda:1"))
    expected = with_gradients(all_three, operands(), offsets())
    assert all(torch.equal(a.cpu(), b.cpu()) for a, b in zip(results, expected, strict=True))


@pytest.mark.gpu
def test_wild_offsets_reach_no_other_memory():
    x, weight, bias, *_ = operands(torch.float16)
    wild = int32([-(2**31), 2**31 - 1, 5, -7, 2**30])
    assert dilated_conv1d(x, weight, bias, wild).isfinite().all()  # NaN lies all around x
    assert span_max_pool(x, wild[:-1], wild[1:]).isfinite().all()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda a: {"x": a["x"][0]}, ValueError, r"x must have shape \[tokens, channels\]"),
        (lambda a: {"x": a["x"].int()}, TypeError, "x must hold floating-point"),
        (
            lambda a: {"weight": a["weight"].mT},
            ValueError,
            r"\[outputs, taps, 16\], not \[16, 16, 3",
        ),
        (lambda a: {"weight": a["weight"].half()}, TypeError, "weight must be torch.float32"),
        (lambda a: {"weight": a["weight"][:, :0]}, ValueError, "weight must have 1 to"),
        (lambda a: {"bias": 0.0}, TypeError, "bias must be a tensor"),
        (lambda a: {"bias": a["bias"].to("meta")}, ValueError, "bias is on meta"),
        (lambda a: {"offsets": a["offsets"].float()}, TypeError, "int32 or torch.int64, not"),
        (lambda a: {"residual": a["x"][1:]}, ValueError, "residual must have shape"),
        (lambda a: {"dilation": 0}, ValueError, "dilation must be a whole number from 1"),
        (lambda a: {"backend": "cuda"}, ValueError, "backend must be 'triton', 'torch' or None"),
    ],
)
def test_wrong_conv_arguments_are_named(change, error, message):
    arguments = dict(zip(("x", "weight", "bias"), operands(), strict=False), offsets=offsets())
    with pytest.raises(error, match=message):
        dilated_conv1d(**arguments | change(arguments))


def test_wrong_pooling_arguments_are_named():
    x, _, _, w, b = (tensor.cpu() for tensor in operands())
    bounds = offsets().cpu()
    with pytest.raises(ValueError, match=r"ends must have shape \[4\]"):
        span_max_pool(x, bounds, bounds[1:])
    with pytest.raises(TypeError, match=r"mask must be torch\.bool"):
        span_max_pool(x, bounds, bounds, mask=x[:, 0])
    with pytest.raises(ValueError, match="every span must have 0 <= start <= end"):
        span_max_pool(x, bounds, bounds + 1)
    with pytest.raises(ValueError, match=r"b must have shape \[1\]"):
        attention_pool(x, w, w, bounds)
    with pytest.raises(ValueError, match="offsets must rise from 0 to the number of tokens"):
        attention_pool(x, w, b, bounds[:-1])


def test_int64_indices_are_checked_before_they_could_wrap():
    x, _, _, w, b = (tensor.cpu() for tensor in operands())
    wrapping = offsets().cpu().long() + 2**32
    with pytest.raises(ValueError, match="offsets must rise from 0"):
        attention_pool(x, w, b, wrapping)
    with pytest.raises(ValueError, match="every span must have"):
        span_max_pool(x, wrapping[:-1], wrapping[1:])


def test_triton_is_refused_where_it_cannot_run(monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    x, bounds = operands()[0].cpu(), offsets().cpu()
    with pytest.raises(ValueError, match="the input is on cpu, not on a CUDA GPU"):
        span_max_pool(x, bounds, bounds, backend="triton")
    with pytest.raises(ValueError, match=r"not torch\.float64"):
        span_max_pool(x.double(), bounds, bounds, backend="triton")


@pytest.mark.skipif(HAS_GPU, reason="only the interpreter is wrong")
def test_the_interpreter_as_users_have_it_refuses_bfloat16(monkeypatch):
    monkeypatch.setattr("utterly_kernels.arguments.INTERPRETER_DTYPES", UNREPAIRED_DTYPES)
    x, weight = random(TOKENS, 16), random(16, 3, 16)
    with pytest.raises(ValueError, match=r"interpreter gives wrong values in torch\.bfloat16"):
        dilated_conv1d(x.bfloat16(), weight.bfloat16(), None, offsets(), backend="triton")
    with torch.autocast("cpu", torch.bfloat16):  # a network's layers ask before they cast
        assert "bfloat16" in obstacle(x)
    assert obstacle(x.half()) is None
