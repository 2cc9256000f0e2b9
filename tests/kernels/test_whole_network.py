"""The call network through the kernels, against itself through the references."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.conftest import HAS_GPU
from tests.kernels.support import DEVICE, assert_close, int32, offsets_of
from utterly_models.calls.engine import TorchEngine
from utterly_models.calls.inference import FusedEncoder
from utterly_models.calls.network import CallNetwork
from utterly_runtime.calls.architecture import PRESETS, Architecture
from utterly_runtime.calls.packing import SpannedTokens, pack
from utterly_runtime.errors import InputError


def network_and_exact_twin(architecture, backend=None):
    torch.manual_seed(0)
    network = CallNetwork(architecture, 3, 4, backend=backend).to(DEVICE)
    twin = CallNetwork(architecture, 3, 4, backend="torch").to(DEVICE, torch.float64)
    twin.load_state_dict(network.state_dict())
    return network, twin


def random_tokens(count, architecture):
    return torch.randint(architecture.vocabulary, (count,), dtype=torch.int32, device=DEVICE)


@pytest.mark.parametrize(("preset", "parameters"), [("small", 45_500_064), ("large", 113_355_264)])
def test_parameter_counts_are_the_papers(preset, parameters):
    with torch.device("meta"):
        weights = CallNetwork(PRESETS[preset], 0, 0).folded_weights()
    assert sum(weight.numel() for weight in weights.values()) == parameters


@pytest.mark.parametrize(
    "architecture",
    [PRESETS["tiny"], Architecture(50, 12, (3, 5), (8, 16), (1, 2))],
    ids=["tiny", "a layer with no skip conv, as in small"],
)
def test_a_network_gives_the_same_logits_and_gradients(architecture):
    networks = network_and_exact_twin(architecture, "triton")
    bounds = offsets_of([9, 14, 20])
    batch = (random_tokens(43, architecture), offsets_of([23, 20]), bounds[:-1], bounds[1:])
    logits = [torch.cat([t.flatten() for t in n(*batch, int32([0, 2, 3]))]) for n in networks]
    assert_close(*logits)
    for values in logits:
        values.square().sum().backward()
    for ours, exact in zip(*(network.parameters() for network in networks), strict=True):
        assert_close(ours.grad, exact.grad)


@pytest.mark.parametrize(
    "architecture",
    [
        Architecture(50, 12, (2, 3), (8, 16), (1, 2)),  # a skip conv first, as in the presets
        Architecture(50, 8, (3, 5), (8, 20), (1, 4), causal=True),  # and one later instead
    ],
)
def test_the_fused_encoder_gives_the_same_features(architecture):
    network, twin = network_and_exact_twin(architecture)
    tokens, offsets = random_tokens(64, architecture), offsets_of([30, 0, 1, 19])
    encoder = FusedEncoder(architecture, network.folded_weights(), tokens.device, torch.float32)
    assert_close(encoder(tokens, offsets)[:50], twin.encode(tokens[:50], offsets))


def random_batch(lengths, span, vocabulary):
    draw = np.random.default_rng(len(lengths))
    return pack(
        [
            SpannedTokens(
                draw.integers(vocabulary, size=length, dtype=np.int32),
                np.array([*range(0, length, span), length], np.int32),
            )
            for length in lengths
        ]
    )


@pytest.mark.parametrize(
    ("preset", "causal"),
    [("tiny", True), *[pytest.param(p, False, marks=pytest.mark.gpu) for p in ("small", "large")]],
)
def test_the_engine_matches_float64_as_batches_change(preset, causal):
    architecture = replace(PRESETS[preset], causal=causal, vocabulary=1000)
    network, twin = network_and_exact_twin(architecture)
    engine = TorchEngine(architecture, network.folded_weights(), DEVICE)
    batches = [([340], 15), ([1, 200, 3], 1), ([90], 100)]
    if HAS_GPU:
        batches += [([4096] * 8, 700), ([310, 2890, 1204, 777], 15), ([100] * 128, 9), ([300], 15)]
    packed = [random_batch(*batch, architecture.vocabulary) for batch in batches]
    results = [engine(batch) for batch in packed]  # a later run must leave these alone
    for batch, maxima in zip(packed, results, strict=True):
        with torch.no_grad():
            features = twin.encode(int32(batch.tokens), int32(batch.offsets))
        spans = zip(batch.starts, batch.ends, strict=True)
        exact = torch.stack([features[start:end].amax(0) for start, end in spans])
        ours = torch.tensor(maxima, device=DEVICE, dtype=torch.half if HAS_GPU else torch.float32)
        assert_close(ours, exact, slack=2)
    with pytest.raises(InputError, match="outside the vocabulary"):
        engine(random_batch([50], 5, 10 * architecture.vocabulary))
