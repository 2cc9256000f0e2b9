"""The call encoder as a float ONNX graph. `utterly_runtime.calls.graph` describes its tensors."""

from utterly_export.calls.direct import DirectNetwork
from utterly_export.calls.tiled import TiledNetwork
from utterly_export.graph_builder import FLOAT_TYPES, FloatPrecision, GraphBuilder, Weights
from utterly_runtime.calls.architecture import Architecture
from utterly_runtime.calls.graph import MAXIMA, GapEncoder, takes_tiled_convs
from utterly_runtime.calls.packing import CPU_BUDGET


def call_graph(architecture: Architecture, weights: Weights, precision: FloatPrecision) -> bytes:
    graph = GraphBuilder()
    if precision == "fp32" and takes_tiled_convs(architecture):
        maxima = TiledNetwork(graph, architecture, weights).maxima()
    else:
        maxima = DirectNetwork(graph, architecture, weights, FLOAT_TYPES[precision]).maxima()
    return graph.serialize(GapEncoder(architecture, CPU_BUDGET).signature, {MAXIMA: maxima})
