from itertools import pairwise
from random import Random

import pytest
import torch

from tests.conftest import HAS_GPU
from tests.kernels.support import DEVICE, DTYPES, assert_close, int32, leaves, random
from utterly_kernels import span_max_pool

BACKENDS = ["triton", "torch"]


def exact_pool(x, spans, mask):
    """Each maximum, and its first row. `argmax` takes the first; `amax` splits ties."""
    max_pooled = x.new_zeros(len(spans), x.shape[1], dtype=torch.float64)
    winners = torch.full_like(max_pooled, -1, dtype=torch.int64)
    for index, (start, end) in enumerate(spans):
        rows = torch.arange(start, end, device=DEVICE)
        rows = rows if mask is None else rows[mask[start:end]]
        if len(rows):
            max_pooled[index], winners[index] = x[rows].amax(0), rows[x[rows].argmax(0)]
    return max_pooled, winners


def check(x, spans, mask=None, backend="triton"):
    starts, ends = int32([s for s, _ in spans]), int32([e for _, e in spans])
    exact, winners = exact_pool(x, spans, mask)
    (leaf,) = leaves(x)
    for source in (x, leaf):  # without the winners' rows, and with them
        max_pooled = span_max_pool(source, starts, ends, mask=mask, backend=backend)
        assert max_pooled.dtype == x.dtype
        torch.testing.assert_close(max_pooled.double(), exact, rtol=0, atol=0, equal_nan=True)
    grad = random(*max_pooled.shape, dtype=x.dtype)
    max_pooled.backward(grad)
    exact_grad = exact.new_zeros(len(x) + 1, x.shape[1]).scatter_add(0, winners + 1, grad.double())
    assert_close(leaf.grad, exact_grad[1:], slack=1 if backend == "triton" else 2)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("seed", range(12))
def test_seeded_spans_match_float64(seed, backend):
    draw, scale = Random(seed), 20 if HAS_GPU else 1
    torch.manual_seed(seed)
    tokens = draw.randint(1, 150 * scale)
    x = random(tokens, draw.randint(1, 40 * scale), dtype=DTYPES[seed % 3])
    spans = [sorted(draw.choices(range(tokens + 1), k=2)) for _ in range(draw.randint(1, 6))]
    mask = torch.rand(tokens, device=DEVICE) < draw.random() if seed % 2 else None
    check(x, [*spans, (tokens, tokens)], mask, backend)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("short_spans", [0, 5])
def test_long_spans_go_through_chunks(masked, short_spans):
    torch.manual_seed(0)
    x = random(1100, 9, dtype=torch.float16).round_()  # ties within chunks and between them
    x[700, 0] = x[900, 0] = torch.nan
    mask = torch.rand(1100, device=DEVICE) < 0.7
    mask[256:640] = False  # whole chunks, and the whole of the second span
    spans = [(131, 1100), (256, 640), *[(n, n + 3) for n in range(short_spans)]]
    check(x, spans, mask if masked else None)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_first_of_tied_tokens_gets_the_whole_gradient(backend):
    (x,) = leaves(torch.zeros(40, 3, device=DEVICE))
    span_max_pool(x, int32([3]), int32([40]), backend=backend).sum().backward()
    assert x.grad.sum(1).tolist() == [0] * 3 + [3] + [0] * 36


@pytest.mark.parametrize("backend", BACKENDS)
def test_special_values(backend):
    inf, nan = torch.inf, torch.nan
    x = torch.tensor([[nan, 9, 9, 9], [-inf, inf, -1, nan], [-inf, nan, -2, inf]], device=DEVICE)
    mask = torch.tensor([False, True, True], device=DEVICE)
    check(x, [(0, 3), (0, 1), (1, 1), (1, 2)], mask, backend)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("tokens", "spans"), [(0, []), (0, [(0, 0)]), (4, [])])
def test_nothing_to_pool(backend, tokens, spans):
    check(random(tokens, 3), spans, backend=backend)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("masked", [False, True])
def test_full_size_utterances_beside_the_whole_call(dtype, masked):
    cuts = sorted(Random(0).sample(range(100_000), 3000))
    x = random(100_000, 768, dtype=dtype).relu_()
    mask = torch.rand(100_000, device=DEVICE) < 0.8 if masked else None
    check(x, [*pairwise(cuts), (0, 100_000)], mask)
    check(x, [(17, 99_999)], mask)
