"""The call network through the kernels, against itself through the references."""

import pytest
import torch

from tests.kernels.support import DEVICE, assert_close, int32, offsets_of
from utterly_models.calls.network import CallNetwork
from utterly_runtime.calls.architecture import PRESETS, Architecture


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
