"""The ticket graphs against torch, on ONNX Runtime."""

import pytest

from tests.export.references import relative_error, within_profile
from tests.ticket_arrays import random_batch, random_ticket_weights
from utterly_export.plugins.graphs import ticket_plugin_graph
from utterly_export.tickets_onnx import ticket_graph
from utterly_models.tickets.engine import TorchEngine
from utterly_runtime.engines.graph import GraphEngine
from utterly_runtime.tickets.architecture import Architecture
from utterly_runtime.tickets.graph import TicketGraph
from utterly_runtime.tickets.packing import GPU_LIMITS

ARCHITECTURES = {
    "fusion": Architecture(12, 3, 4, 5, lstm=16, mlp=8),
    "text": Architecture(12, 0, 0, 5, lstm=16, mlp=8),
    "features": Architecture(0, 3, 4, 5, lstm=16, mlp=8),
}


@pytest.mark.parametrize("architecture", ARCHITECTURES.values(), ids=ARCHITECTURES)
@pytest.mark.parametrize(("form", "tolerance"), [("fp32", 1e-5), ("fp16", 5e-3), ("plugins", 5e-3)])
def test_a_graph_matches_torch(form, tolerance, architecture):
    weights = random_ticket_weights(architecture)
    binding = TicketGraph(architecture, GPU_LIMITS, plugins=form == "plugins")
    if binding.plugins:
        graph = ticket_plugin_graph(architecture, weights)
    else:
        graph = ticket_graph(architecture, weights, form)
    engine = GraphEngine(within_profile(graph, binding.signature), binding, GPU_LIMITS, form)
    reference = TorchEngine(architecture, weights, "cpu")
    for lengths in ([1], [7, 1, 40, 2, 9], [512, 3]):
        batch = random_batch(architecture, lengths)
        given, right = engine(batch), reference(batch)
        assert relative_error(given.logits, right.logits) < tolerance
        if architecture.embedding:
            assert relative_error(given.attention, right.attention) < tolerance
