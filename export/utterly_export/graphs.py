"""A bundle's network as an fp16 graph, for a GPU back end."""

import safetensors.numpy

from utterly_export.calls.graph import call_graph
from utterly_export.plugins.graphs import call_plugin_graph, ticket_plugin_graph
from utterly_export.tickets_onnx import ticket_graph
from utterly_runtime.bundle import WEIGHTS, Bundle
from utterly_runtime.calls.settings import CallSettings
from utterly_runtime.serving.layout import Graph
from utterly_runtime.tickets.settings import TicketSettings


def fp16_graph(bundle: Bundle, graph: Graph) -> bytes:
    weights = safetensors.numpy.load(bundle.read(WEIGHTS))
    if bundle.kind == "calls":
        calls = bundle.settings("calls", CallSettings).architecture
        if graph.plugins:
            return call_plugin_graph(calls, weights, graph.budget)
        return call_graph(calls, weights, "fp16")
    tickets = bundle.settings("tickets", TicketSettings).architecture
    if graph.plugins:
        return ticket_plugin_graph(tickets, weights)
    return ticket_graph(tickets, weights, "fp16")
