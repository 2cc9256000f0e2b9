"""The call encoder as a float ONNX graph. `utterly_runtime.calls.graph` describes its tensors."""

from utterly_export.calls.direct import DirectNetwork
from utterly_export.calls.winograd import WinogradNetwork
from utterly_export.graph_builder import FLOAT_TYPES, FloatPrecision, GraphBuilder, Weights
from utterly_runtime.calls.architecture import Architecture
from utterly_runtime.calls.graph import MAX_POOLED, GapEncoder, takes_winograd_convs
from utterly_runtime.calls.packing import CPU_LIMITS


def call_graph(architecture: Architecture, weights: Weights, precision: FloatPrecision) -> bytes:
    graph = GraphBuilder()
    if precision == "fp32" and takes_winograd_convs(architecture):
        max_pooled = WinogradNetwork(graph, architecture, weights).max_pooled()
    else:
        network = DirectNetwork(graph, architecture, weights, FLOAT_TYPES[precision])
        max_pooled = network.max_pooled()
    return graph.serialize(GapEncoder(architecture, CPU_LIMITS).signature, {MAX_POOLED: max_pooled})
