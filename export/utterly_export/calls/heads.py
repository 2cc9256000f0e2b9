"""Puts the heads in a call graph. `utterly_runtime.calls.graph_heads` describes the tensors."""

from utterly_export.graph_builder import GraphBuilder
from utterly_runtime.calls import graph_heads as names
from utterly_runtime.calls.graph import MAX_POOLED
from utterly_runtime.calls.graph_heads import GraphHeads


def with_heads(encoder_graph: bytes, binding: GraphHeads) -> bytes:
    """All that follows the encoder is in fp32, whatever its own precision."""
    graph = GraphBuilder(prefix="heads_")
    levels = [MAX_POOLED]
    for merges in binding.merges:
        groups = graph.op("Gather", levels[-1], merges.name)  # [n, width, features]
        levels.append(graph.op("ReduceMax", groups, [1], keepdims=0))
    rows = graph.op("Concat", *levels, axis=0)
    outputs = {names.FEATURES: graph.op("Gather", rows, names.KEPT_ROWS)}
    for output, wanted, head in (
        (names.UTTERANCE_LOGITS, names.SPAN_ROWS, binding.heads.utterance),
        (names.CALL_LOGITS, names.CALL_ROWS, binding.heads.call),
    ):
        if head.columns:
            pooled = graph.op("Gather", rows, wanted)
            outputs[output] = graph.op("Gemm", pooled, head.weight, head.bias)
    return graph.append_to(encoder_graph, binding.signature, outputs)
