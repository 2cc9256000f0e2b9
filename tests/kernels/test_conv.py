from dataclasses import dataclass
from functools import partial
from random import Random

import pytest
import torch
from torch.nn import functional

from tests.conftest import HAS_GPU
from tests.kernels.support import DEVICE, DTYPES, assert_close, leaves, offsets_of, random
from utterly_kernels import dilated_conv1d
from utterly_kernels.conv.kernels.forward import convolve
from utterly_kernels.conv.kernels.lookup import convolve_tokens, fold_embedding
from utterly_kernels.conv.shapes import ConvShape
from utterly_kernels.conv.tiles import ConvTile, dot_precision

CALLS = (310, 2890, 0, 1, 1204, 777, 4096, 650)


@dataclass(frozen=True)
class Case:
    lengths: tuple
    inputs: int
    outputs: int
    taps: int
    dilation: int = 1
    causal: bool = False
    relu: bool = True
    residual: bool = True


def exact_conv(x, weight, bias, lengths, dilation, causal):
    """torch's own conv in float64, on each sequence alone."""
    total = (weight.shape[1] - 1) * dilation
    padding = (total, 0) if causal else (total // 2, total - total // 2)
    filters = weight.double().transpose(1, 2)
    parts = [
        functional.conv1d(functional.pad(part.T, padding), filters, dilation=dilation).T
        for part in x.double().split(list(lengths))
        if len(part)
    ]
    return torch.cat(parts) + bias.double()


def check(case, dtype, backend="triton"):
    torch.manual_seed(0)
    tokens = sum(case.lengths)
    operands = (
        random(tokens, case.inputs, dtype=dtype),
        random(case.outputs, case.taps, case.inputs, dtype=dtype, scale=case.inputs**-0.5),
        random(case.outputs, dtype=dtype),
        random(tokens, case.outputs, dtype=dtype) if case.residual else None,
    )
    ours, exacts = leaves(*operands), leaves(*operands, dtype=torch.float64)
    y = dilated_conv1d(
        *ours[:3],
        offsets_of(case.lengths),
        dilation=case.dilation,
        causal=case.causal,
        relu=case.relu,
        residual=ours[3],
        backend=backend,
    )
    exact = exact_conv(*exacts[:3], case.lengths, case.dilation, case.causal)
    # At a ReLU's corner, rounding decides the gradient, so none is sent there.
    grad = random(tokens, case.outputs, dtype=dtype) * (exact.abs() > 1e-3)
    if case.relu:
        exact = exact.relu()
    if case.residual:
        grad *= (exact + exacts[3]).abs() > 1e-3
        exact = (exact + exacts[3]).relu()
    assert y.dtype == dtype
    assert_close(y, exact, floor=0.1)
    y.backward(grad)
    exact.backward(grad.double())
    for leaf, exact_leaf in zip(ours, exacts, strict=True):
        if leaf is not None:
            assert_close(leaf.grad, exact_leaf.grad, floor=0.1)


def seeded_case(seed):
    draw, scale = Random(seed), 8 if HAS_GPU else 1
    lengths = [draw.choice([0, 1, draw.randint(2, 50 * scale)]) for _ in range(draw.randint(0, 5))]
    lengths.insert(draw.randint(0, len(lengths)), draw.randint(1, 60 * scale))
    return Case(
        tuple(lengths),
        inputs=draw.randint(1, 40 * scale),
        outputs=draw.randint(1, 40 * scale),
        taps=draw.randint(1, 7),
        dilation=draw.choice([1, 2, 3, 8]),
        causal=draw.random() < 0.5,
        relu=draw.random() < 0.5,
        residual=draw.random() < 0.5,
    )


@pytest.mark.parametrize("seed", range(18))
def test_seeded_shapes_match_float64(seed):
    check(seeded_case(seed), DTYPES[seed % 3])


@pytest.mark.parametrize("seed", range(18))
def test_the_reference_matches_too(seed):
    check(seeded_case(seed), torch.float64, "torch")


@pytest.mark.parametrize(
    "case",
    [
        Case((9, 20), 16, 16, 4),  # an odd padding: the extra position is on the right
        Case((3, 0, 2), 5, 7, 5, dilation=8),  # every sequence is shorter than the dilation
        Case((40,), 2, 3, 513),  # the longest kernel
        Case((1,) * 70, 16, 16, 3),  # many sequences in a tile
        Case((300, 310), 16, 16, 2, causal=True),  # the weight's gradient is summed in parts
    ],
    ids=str,
)
def test_edges(case):
    check(case, torch.float16)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("case", "dtype"),
    [
        (Case(CALLS, 768, 48, 11, residual=False), torch.bfloat16),
        (Case(CALLS, 768, 48, 1, relu=False, residual=False), torch.bfloat16),
        (Case(CALLS, 48, 48, 5), torch.float16),
        (Case(CALLS, 96, 96, 11, 2), torch.bfloat16),
        (Case(CALLS, 192, 192, 5, 4, causal=True), torch.float16),
        *[(Case(CALLS, 384, 384, 11, 8), dtype) for dtype in DTYPES],
        (Case((4096,) * 8, 1024, 1024, 15, 8), torch.float16),
        (Case((4096, 3000), 32, 64, 513, 4), torch.float16),
        (Case((250,) * 300, 100, 77, 5, 2), torch.float16),
    ],
    ids=str,
)
def test_full_sizes(case, dtype):
    check(case, dtype)


@pytest.mark.parametrize("tma", [False, True])
@pytest.mark.parametrize("shared_input", [False, True])
def test_both_towers_write_one_buffer(tma, shared_input):
    if tma and HAS_GPU and torch.cuda.get_device_capability()[0] < 9:
        pytest.skip("TMA needs Hopper")
    lengths, dtype = (200, 0, 30), torch.float16  # tiles inside a sequence, and across its edge
    x = random(230, 32 if shared_input else 64, dtype=dtype)
    residual = random(230, 48 if shared_input else 96, dtype=dtype)
    weight, bias = random(48, 5, 32, dtype=dtype, scale=0.2), random(96, dtype=dtype)
    y = convolve(
        *(x, weight, bias, offsets_of(lengths), ConvShape.of(32, 48, (2, 3), 2, causal=False)),
        relu=True,
        residual=residual,
        tile=ConvTile(64, 32, 16, 16, 4, 3, tma),
    )
    short = exact_conv(x[:, :32], weight[:, :2], bias[:48], lengths, 2, False)
    long = exact_conv(x[:, -32:], weight[:, 2:], bias[48:], lengths, 2, False)
    exact = torch.cat([short.relu() + residual[:, :48], long.relu() + residual[:, -48:]], 1).relu()
    assert_close(y, exact)


@pytest.mark.parametrize("causal", [False, True])
def test_lookups_equal_the_conv_on_embeddings(causal):
    lengths = (40, 0, 1, 9)
    embedding, weight, bias = random(30, 12), random(20, 8, 12), random(40)
    ids = torch.randint(30, (50,), dtype=torch.int32, device=DEVICE)
    table = fold_embedding(embedding, weight, torch.float32)
    shape = ConvShape.of(12, 20, (3, 5), 2, causal)
    y = convolve_tokens(ids, table, bias, offsets_of(lengths), shape, relu=True)
    towers = zip(weight.split([3, 5], 1), bias.split(20), strict=True)
    exact = [exact_conv(embedding[ids], *tower, lengths, 2, causal) for tower in towers]
    assert_close(y, torch.cat(exact, 1).relu())


@pytest.mark.parametrize("backend", ["triton", "torch"])
def test_nan_stays_in_its_sequence(backend):
    x, weight, bias = random(30, 8), random(8, 5, 8), random(8)
    x[10:20] = torch.nan
    (x,) = leaves(x)
    y = dilated_conv1d(x, weight, bias, offsets_of([10] * 3), relu=True, backend=backend)
    assert y.isnan().any(1).tolist() == [False] * 10 + [True] * 10 + [False] * 10
    y.backward(y.detach())
    assert x.grad.isnan().any(1).tolist() == y.isnan().any(1).tolist()


@pytest.mark.parametrize("backend", ["triton", "torch"])
@pytest.mark.parametrize("lengths", [(), (0, 0)])
def test_no_tokens_give_no_rows_and_zero_gradients(backend, lengths):
    x, weight, bias = leaves(random(0, 4), random(3, 2, 4), random(3))
    y = dilated_conv1d(x, weight, bias, offsets_of(lengths), relu=True, backend=backend)
    y.sum().backward()
    assert y.shape == (0, 3)
    assert (weight.grad == 0).all()
    assert (bias.grad == 0).all()


def test_a_value_too_small_to_move_the_residual_still_gets_its_gradient():
    ones = torch.ones(1, 1, 1, dtype=torch.bfloat16, device=DEVICE)
    (x,) = leaves(ones[0] / 1024)
    y = dilated_conv1d(
        x, ones, 0 * ones[0, 0], offsets_of([1]), relu=True, residual=ones[0], backend="triton"
    )
    y.backward(ones[0])
    assert (y.item(), x.grad.item()) == (1, 1)


@pytest.mark.parametrize(
    ("matmul", "conv", "precision"),
    [("tf32", "tf32", "tf32"), ("ieee", "tf32", "ieee"), ("tf32", "ieee", "ieee")],
)
def test_tf32_follows_torchs_settings(request, matmul, conv, precision):
    for setting, value in [(torch.backends.cuda.matmul, matmul), (torch.backends.cudnn.conv, conv)]:
        request.addfinalizer(partial(setattr, setting, "fp32_precision", setting.fp32_precision))
        setting.fp32_precision = value
    assert dot_precision(torch.float32) == precision
    if HAS_GPU:
        x, weight, bias = random(500, 64), random(64, 3, 64), random(64)
        y = dilated_conv1d(x, weight, bias, offsets_of([500]))
        exact = exact_conv(x, weight, bias, [500], 1, False)
        error = (y - exact).norm() / exact.norm()
        assert 1e-5 < error < 2e-3 if precision == "tf32" else error < 1e-6
