"""Softmax attention on ONNX Runtime's fused operator. Tensors are [1, L, heads * width]."""

import numpy as np
from onnx import TensorProto, helper

from perf.peers.graphs.builder import PeerGraph
from utterly_export.graph_builder import GraphBuilder

_QUERIES_A_CHUNK = 64
_OUT_OF_REACH = np.float32(-1e9)


def attend(graph: PeerGraph, q: str, k: str, v: str, heads: int, radius: int | None = None) -> str:
    """A query sees the keys up to `radius` away. With no limit, the kernel is FlashAttention."""
    if radius is None:
        return graph.fused("MultiHeadAttention", q, k, v, num_heads=heads)
    return _banded(graph, q, k, v, heads, radius)


def _banded(graph: PeerGraph, q: str, k: str, v: str, heads: int, radius: int) -> str:
    """Chunks of queries meet the keys near them one after another, and so stay in the cache."""
    op, chunk = graph.op, _QUERIES_A_CHUNK
    places = np.arange(-radius, chunk + radius)
    near = np.abs(places - np.arange(chunk)[:, None]) <= radius
    band = graph.constant(np.where(near, np.float32(0), _OUT_OF_REACH)[None, None])
    rows, last = graph.constant([1]), graph.constant([-1])

    width = op("Shape", q, start=2)
    queries = op("Reshape", graph.in_blocks(q, chunk), op("Concat", [-1, 1, chunk], width, axis=0))
    starts = op("Mul", graph.count_up(op("Shape", queries, end=1)), chunk)
    first = op("Unsqueeze", op("Sub", starts, radius), [1])  # [chunks, 1], in or before the keys
    low = op("Max", first, 0)
    high = op("Min", op("Add", first, len(places)), graph.length_of_tokens)
    scanned = [queries, low, high, op("Sub", low, first), op("Sub", high, first)]

    body, names = GraphBuilder(f"{queries}_"), [f"{name}_of_chunk" for name in scanned]
    keys, values = (body.op("Slice", x, *names[1:3], rows) for x in (k, v))
    bias = body.op("Slice", band, *names[3:], last)
    inputs = (names[0], keys, values, "", "", bias)
    mixed = body.op("MultiHeadAttention", *inputs, domain="com.microsoft", num_heads=heads)
    types = [TensorProto.FLOAT, *[TensorProto.INT64] * 4]
    step = helper.make_graph(
        body.nodes,
        "chunk",
        [helper.make_tensor_value_info(*pair, None) for pair in zip(names, types, strict=True)],
        [helper.make_tensor_value_info(mixed, TensorProto.FLOAT, None)],
    )
    chunks = op("Scan", *scanned, body=step, num_scan_inputs=len(scanned))
    return graph.without_filler(op("Reshape", chunks, op("Concat", [1, -1], width, axis=0)))
