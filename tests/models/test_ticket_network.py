import numpy as np
import pytest
import torch
from torch import nn

from tests.ticket_arrays import random_batch, random_ticket_weights
from utterly_export.tickets_onnx import ticket_graph
from utterly_models.tickets.engine import TorchEngine
from utterly_models.tickets.network import TicketNetwork
from utterly_runtime.engines.graph import GraphEngine
from utterly_runtime.engines.onnx_session import open_session
from utterly_runtime.tickets.architecture import Architecture
from utterly_runtime.tickets.graph import TicketGraph
from utterly_runtime.tickets.packing import CPU_LIMITS, PART_WORDS

FUSION = Architecture(12, 4, 7, 5, lstm=16, mlp=8)
ARCHITECTURES = {
    "fusion": FUSION,
    "text": Architecture(12, 0, 0, 5, lstm=16),
    "features": Architecture(0, 4, 7, 5),
    "categories": Architecture(0, 0, 7, 5),
}


@torch.no_grad()
def as_in_the_paper(architecture, weights, batch):
    """One ticket at a time, so with no padding, through torch's own two-way LSTM."""
    w = {name: torch.tensor(weight) for name, weight in weights.items()}
    branches, attention = [], [torch.zeros(0)]
    if architecture.embedding:
        lstm = nn.LSTM(architecture.embedding, architecture.lstm, bidirectional=True)
        for index, own in enumerate(lstm.all_weights):
            names = ("input_weight", "recurrent_weight", "bias")
            for weight, name in zip(own[:3], names, strict=True):
                weight.copy_(w[f"lstm.{name}"][index])
            own[3].zero_()
        states = [lstm(x)[0] for x in torch.tensor(batch.vectors).split([*np.diff(batch.offsets)])]
        attention = [
            (h @ w["attention.weight"] + w["attention.bias"]).tanh().softmax(0) for h in states
        ]
        branches.append(torch.stack([a @ h for a, h in zip(attention, states, strict=True)]))
    for name in architecture.feature_branches:
        x = torch.tensor(getattr(batch, name))
        for layer in (f"{name}.0", f"{name}.1"):
            x = (x @ w[f"{layer}.weight"].T + w[f"{layer}.bias"]).relu()
        branches.append(x)
    return torch.cat(branches, 1) @ w["head.weight"].T + w["head.bias"], torch.cat(attention)


def onnx(architecture, weights):
    session = open_session(ticket_graph(architecture, weights, "fp32"), threads=1)
    return GraphEngine(session, TicketGraph(architecture, CPU_LIMITS), CPU_LIMITS, "fp32")


@pytest.mark.parametrize("inputs", ARCHITECTURES)
@pytest.mark.parametrize("open_engine", [onnx, lambda *model: TorchEngine(*model, "cpu")])
def test_an_engine_computes_the_papers_network_and_never_reads_padding(inputs, open_engine):
    architecture = ARCHITECTURES[inputs]
    weights = random_ticket_weights(architecture)
    engine = open_engine(architecture, weights)
    for lengths in ([1], [3, PART_WORDS, 1, 40], [2] * 37):
        batch = random_batch(architecture, lengths)
        logits, attention = as_in_the_paper(architecture, weights, batch)
        output = engine(batch)
        np.testing.assert_allclose(output.logits, logits, atol=1e-5)
        np.testing.assert_allclose(output.attention, attention, rtol=1e-4)


def test_weights_come_back_as_they_went_in():
    weights = random_ticket_weights(FUSION)
    again = TicketNetwork.from_weights(FUSION, weights).weights()
    np.testing.assert_equal({name: weight.numpy() for name, weight in again.items()}, weights)
