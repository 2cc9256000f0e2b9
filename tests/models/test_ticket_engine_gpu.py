"""Needs only torch, triton, numpy and pytest, so that it runs on a bare GPU machine."""

import numpy as np
import pytest
import torch

from tests.ticket_arrays import random_batch, random_ticket_weights
from utterly_models.tickets.engine import TorchEngine
from utterly_models.tickets.network import TicketNetwork
from utterly_runtime.tickets.architecture import Architecture
from utterly_runtime.tickets.packing import PART_WORDS

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"),
]

FUSION = Architecture(96, 10, 31, 11)


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("UTTERLY_CACHE", str(tmp_path_factory.getbasetemp()))


def softmax(logits):
    return torch.tensor(logits).softmax(1).numpy()


@pytest.mark.parametrize(
    "architecture",
    [FUSION, Architecture(300, 0, 0, 77), Architecture(0, 10, 31, 11)],
    ids=["fusion", "text", "features"],
)
@pytest.mark.parametrize(
    "lengths",
    [[1], [PART_WORDS, 1, 37, 130], list(range(1, 129)) * 2],
    ids=["one", "mixed", "full"],
)
@pytest.mark.parametrize("name", ["triton", "cudnn"])
def test_cuda_in_fp16_agrees_with_the_cpu(architecture, lengths, name):
    weights, batch = random_ticket_weights(architecture), random_batch(architecture, lengths)
    expected = TorchEngine(architecture, weights, "cpu")(batch)
    actual = TorchEngine(architecture, weights, "cuda", name)(batch)
    assert np.ptp(softmax(expected.logits)) > 0.02
    np.testing.assert_allclose(softmax(actual.logits), softmax(expected.logits), atol=5e-3, rtol=0)
    np.testing.assert_allclose(actual.logits, expected.logits, atol=2e-2, rtol=0)
    np.testing.assert_allclose(actual.attention, expected.attention, rtol=2e-2)


def test_gradients_under_autocast_agree_with_the_cpu():
    weights, batch = random_ticket_weights(FUSION), random_batch(FUSION, [70, 1, 33, 128] * 8)

    def gradients(device):
        network = TicketNetwork.from_weights(FUSION, weights).to(device).train()
        tensors = [torch.tensor(array, device=device) for array in vars(batch).values()]
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
            logits, _ = network(*tensors)
        logits.float().log_softmax(1)[:, 0].mean().backward()
        text = [*network.lstm.parameters(), network.attention.weight]
        return [weight.grad.cpu() for weight in text if weight.requires_grad]

    for actual, expected in zip(gradients("cuda"), gradients("cpu"), strict=True):
        assert (actual - expected).norm() < 0.05 * expected.norm()
