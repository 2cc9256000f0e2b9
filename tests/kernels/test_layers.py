"""The layers and `pack`, against torch's own layers on each sequence by itself."""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional

from tests.kernels.support import DEVICE, assert_close, leaves, random
from utterly_kernels import AttentionPool, DilatedConv1d, SpanMaxPool, pack

LENGTHS = [9, 1, 14]

both_backends = pytest.mark.parametrize("backend", ["triton", "torch"])
with_and_without_bias = pytest.mark.parametrize("bias", [True, False, None])


@pytest.fixture
def sequences():
    torch.manual_seed(0)
    return leaves(*(random(length, 16) for length in LENGTHS))


@pytest.fixture(params=["pack", "cumsum"])
def packed(request, sequences):
    x, offsets = pack(sequences)
    if request.param == "cumsum":
        offsets = torch.tensor([0, *LENGTHS], device=DEVICE).cumsum(0)
        assert offsets.dtype == torch.int64
    return x, offsets


def assert_same_with_gradients(y, ours, exact, theirs):
    """`ours` and `theirs` are the leaves of each, in the same order."""
    assert_close(y, exact)
    grad = random(*y.shape)
    grads = torch.autograd.grad(y, ours, grad), torch.autograd.grad(exact, theirs, grad.double())
    for given, right in zip(*grads, strict=True):
        assert_close(given, right.reshape_as(given), floor=1.0)


@both_backends
@with_and_without_bias
@pytest.mark.parametrize("causal", [False, True])
def test_the_conv_is_torchs_conv1d(sequences, packed, backend, bias, causal):
    ours = DilatedConv1d(
        16, 24, 3, dilation=2, causal=causal, bias=bias, backend=backend, device=DEVICE
    )
    own = leaves(*ours.parameters(), dtype=torch.float64)
    theirs = nn.Conv1d(16, 24, 3, dilation=2, bias=bool(bias))
    state = dict(zip(theirs.state_dict(), [own[0].mT, *own[1:]], strict=True))
    rows = leaves(*sequences, dtype=torch.float64)
    padded = (functional.pad(row.T, (4, 0) if causal else (2, 2)) for row in rows)
    exact = torch.cat([torch.func.functional_call(theirs, state, row).T for row in padded])
    assert_same_with_gradients(
        ours(*packed), [*sequences, *ours.parameters()], exact, [*rows, *own]
    )


def test_the_conv_passes_on_its_relu_and_a_residual(sequences):
    x, offsets = pack(sequences)
    conv = DilatedConv1d(16, 16, 3, device=DEVICE)
    fused = DilatedConv1d(16, 16, 3, relu=True, backend="triton", device=DEVICE)
    fused.load_state_dict(conv.state_dict())
    assert_close(fused(x, offsets, residual=x), (conv(x, offsets).relu() + x).relu().double())


@both_backends
def test_max_pooling_is_torchs_over_each_sequence(sequences, packed, backend):
    rows, theirs = leaves(*sequences, dtype=torch.float64), nn.AdaptiveMaxPool1d(1)
    exact = torch.cat([theirs(row.T).T for row in rows])
    assert_same_with_gradients(SpanMaxPool(backend=backend)(*packed), sequences, exact, rows)


@both_backends
def test_max_pooling_takes_spans_and_a_mask_too(sequences, backend):
    x, _ = pack(sequences)
    starts, ends = torch.tensor([[5, 0], [20, 8]], device=DEVICE)
    mask = torch.arange(len(x), device=DEVICE) % 2 == 0
    pooled = SpanMaxPool(backend=backend)(x, starts, ends, mask=mask)
    assert torch.equal(pooled, torch.stack([x[6:20:2].amax(0), x[0:8:2].amax(0)]))


@both_backends
@with_and_without_bias
def test_attention_is_a_linear_layer_a_tanh_and_a_softmax(sequences, packed, backend, bias):
    ours = AttentionPool(16, bias=bias, backend=backend, device=DEVICE)
    score = nn.Linear(16, 1, bias=bool(bias), device=DEVICE, dtype=torch.float64)
    score.load_state_dict(ours.state_dict() | {"weight": ours.weight[None]})
    rows = leaves(*sequences, dtype=torch.float64)
    weights = [score(row)[:, 0].tanh().softmax(0) for row in rows]
    exact = torch.cat([*map(torch.matmul, weights, rows), *weights])
    assert_same_with_gradients(
        torch.cat([part.flatten() for part in ours(*packed)]),
        [*sequences, *ours.parameters()],
        exact,
        [*rows, *score.parameters()],
    )


def test_parameters_start_in_the_range_of_torchs():
    torch.manual_seed(0)
    for ours, theirs in [
        (DilatedConv1d(64, 512, 5), nn.Conv1d(64, 512, 5)),
        (AttentionPool(4096, bias=False), nn.Linear(4096, 1, bias=False)),
    ]:
        for given, right in zip(ours.parameters(), theirs.parameters(), strict=True):
            assert given.abs().max().item() == pytest.approx(right.abs().max().item(), rel=0.03)


def test_a_network_of_them_compiles_and_runs_under_autocast_with_no_bias(packed):
    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = DilatedConv1d(16, 16, 3, relu=True, bias=None, backend="triton")
            self.max = SpanMaxPool(backend="triton")
            self.attend = AttentionPool(16, bias=None, backend="triton")

        def forward(self, x, offsets):
            y = self.conv(x, offsets)
            return torch.cat([self.max(y, offsets), self.attend(y, offsets)[0]], dim=1)

    network, (x, offsets) = Network().to(DEVICE), packed
    exact = network(x, offsets).double()
    compiled = torch.compile(copy.deepcopy(network), fullgraph=True, backend="aot_eager")
    assert_close(compiled(x.detach(), offsets), exact)
    with torch.autocast(DEVICE, torch.float16):
        narrow = network(x, offsets)
    assert narrow.dtype == torch.float16
    assert_close(narrow, exact, slack=4)


def test_pack_keeps_an_empty_sequence_and_takes_any_iterable():
    x, offsets = pack(torch.ones(length, 4, device=DEVICE) for length in (2, 0, 3))
    assert (x.shape, offsets.tolist()) == ((5, 4), [0, 2, 2, 5])
    assert (offsets.dtype, offsets.device) == (torch.int32, x.device)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: pack([]), ValueError, "at least one sequence"),
        (lambda: pack([torch.ones(3)]), ValueError, r"sequences\[0\] must have shape"),
        (lambda: pack([torch.ones(3, 4), torch.ones(4, 3)]), ValueError, r"\[1\].*tokens, 4"),
        (lambda: pack([torch.ones(3, 4), torch.ones(3, 4).half()]), TypeError, r"\[1\] must be"),
        (lambda: DilatedConv1d(4, 4, 0), ValueError, "kernel_size must be a whole number"),
        (lambda: DilatedConv1d(4, 4, (3,)), ValueError, "kernel_size must be a whole number"),
        (lambda: AttentionPool(0), ValueError, "channels must be a whole number"),
    ],
)
def test_wrong_arguments_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make()
