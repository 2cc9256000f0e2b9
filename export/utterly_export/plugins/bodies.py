"""What each plugin computes, in standard operators. A runtime without the plugin runs this."""

import numpy as np

from utterly_export.graph_builder import GraphBuilder
from utterly_export.plugins.specs import ConvPlugin, Plugin, SpanPoolPlugin
from utterly_export.tickets_onnx import attention_pooling
from utterly_runtime.calls.plugin_graph import PIECE


def body(graph: GraphBuilder, plugin: Plugin) -> list[str]:
    """Adds the nodes, which read `plugin.tensors`, and gives the outputs."""
    if isinstance(plugin, ConvPlugin):
        return [_conv(graph, plugin)]
    if isinstance(plugin, SpanPoolPlugin):
        return [_max_pool_spans(graph)]
    return list(attention_pooling(graph, *plugin.tensors, np.float16))


def _conv(graph: GraphBuilder, conv: ConvPlugin) -> str:
    """Gathers each row's taps from inside its own sequence. The last offset must be T."""
    op = graph.op
    rows = op("Unsqueeze", graph.row_numbers("x"), [1])  # [T, 1]
    passed = graph.cast(op("LessOrEqual", "offsets", rows), np.int32)  # [T, B + 1]
    following = op("ReduceSum", passed, [1])
    start = op("Gather", "offsets", op("Sub", following, np.int32(1)))
    last = op("Sub", op("Gather", "offsets", following), np.int32(1))

    padding = (conv.taps - 1) * conv.dilation
    left = padding if conv.causal else padding // 2
    wanted = op("Add", rows, np.arange(conv.taps, dtype=np.int32) * conv.dilation - left)  # [T, K]
    sources = op("Min", op("Max", wanted, start), last)
    inside = op("Unsqueeze", graph.cast(op("Equal", sources, wanted), np.float16), [2])
    taps = op("Mul", op("Gather", "x", sources), inside)  # [T, K, Cin]
    y = op("Gemm", op("Flatten", taps), op("Flatten", "weight"), "bias", transB=1)
    if conv.relu:
        y = op("Relu", y)
    return op("Relu", op("Add", y, "residual")) if conv.residual else y


def _max_pool_spans(graph: GraphBuilder) -> str:
    """For spans of up to PIECE rows. Each is two overlapping runs of one power-of-two length."""
    op = graph.op
    rows, zero = graph.row_numbers("x"), np.int32(0)
    lengths = op("Unsqueeze", op("Sub", "ends", "starts"), [1])
    # runs[t] is the maximum of the `size` rows that end at t.
    runs, max_pooled = "x", graph.constant(np.float16(0))
    for size in np.exp2(range(PIECE.bit_length())).astype(np.int32):
        if size > 1:
            earlier = op("Max", op("Sub", rows, np.int32(size // 2)), zero)
            runs = op("Max", runs, op("Gather", runs, earlier))
        last = op("Max", op("Sub", "ends", np.int32(1)), zero)
        first = op("Min", op("Add", "starts", np.int32(size - 1)), last)
        covered = op("Max", op("Gather", runs, first), op("Gather", runs, last))
        max_pooled = op("Where", op("GreaterOrEqual", lengths, size), covered, max_pooled)
    return max_pooled
