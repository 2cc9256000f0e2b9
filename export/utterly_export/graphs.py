"""A bundle's network as the graph that a native back end serves, heads included."""

from collections.abc import Callable

import safetensors.numpy

from utterly_export.calls.graph import call_graph
from utterly_export.calls.heads import with_heads
from utterly_export.plugins.graphs import call_plugin_graph, ticket_plugin_graph
from utterly_export.tickets_onnx import ticket_graph
from utterly_runtime.bundle import WEIGHTS, Kind
from utterly_runtime.calls.graph_heads import GraphHeads
from utterly_runtime.calls.kind import CallKind
from utterly_runtime.kinds import SomeKind
from utterly_runtime.serving.layout import Graph
from utterly_runtime.tickets.kind import TicketKind


def served_graph(kind: SomeKind, graph: Graph) -> bytes:
    """In fp32 and int8 it is built on the bundle's own graph, and in fp16 from the weights."""
    return _WRITERS[kind.bundle.kind](kind, graph)


def _call_graph(kind: CallKind, graph: Graph) -> bytes:
    if graph.precision != "fp16":
        encoder = kind.bundle.read(kind.graph_file(graph.precision))
    else:
        weights = safetensors.numpy.load(kind.bundle.read(WEIGHTS))
        if graph.plugins:
            encoder = call_plugin_graph(kind.settings.architecture, weights, graph.batch_limits)
        else:
            encoder = call_graph(kind.settings.architecture, weights, "fp16")
    return with_heads(encoder, GraphHeads(kind.encoder(graph), kind.heads))


def _ticket_graph(kind: TicketKind, graph: Graph) -> bytes:
    if graph.precision != "fp16":
        return kind.bundle.read(kind.graph_file(graph.precision))
    weights = safetensors.numpy.load(kind.bundle.read(WEIGHTS))
    if graph.plugins:
        return ticket_plugin_graph(kind.settings.architecture, weights)
    return ticket_graph(kind.settings.architecture, weights, "fp16")


_WRITERS: dict[Kind, Callable[..., bytes]] = {"calls": _call_graph, "tickets": _ticket_graph}
