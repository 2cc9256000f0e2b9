"""Performer. ONNX Runtime has no fused operator for its attention, so that is matrix products."""

from functools import partial
from typing import Any

import numpy as np

from perf.peers.graphs.builder import TOKENS, PeerGraph, values
from perf.peers.performer import EPSILON, Performer


def performer(graph: PeerGraph, encoder: Performer) -> str:
    op, library = graph.op, encoder.library
    by_position = partial(graph.by_position, count=graph.length_of_tokens)
    sin, cos = map(by_position, library.layer_pos_emb.emb.chunk(2, -1))
    x = op("Add", graph.embed(TOKENS, encoder.embedding), by_position(library.pos_emb.emb))
    for attention, feed_forward in library.performer.net.layers:
        normed = graph.norm(x, attention.norm)
        x = op("Add", x, _attention(graph, attention.fn, normed, cos, sin))
        inner = feed_forward.fn.fn
        hidden = graph.fused("Gelu", graph.dense(graph.norm(x, feed_forward.norm), inner.w1))
        x = op("Add", x, graph.dense(hidden, inner.w2))
    return graph.norm(x, library.norm)


def _attention(graph: PeerGraph, attention: Any, x: str, cos: str, sin: str) -> str:
    op, directions = graph.op, values(attention.fast_attention.projection_matrix)
    width = directions.shape[1]

    def by_head(layer: Any) -> str:  # [1, heads, L, width]
        split = op("Reshape", graph.dense(x, layer), [1, -1, attention.heads, width])
        return op("Transpose", split, perm=[0, 2, 1, 3])

    def random_features(layer: Any, peak_axes: list[int]) -> str:  # [1, heads, L, features]
        turned = graph.turned(by_head(layer), cos, sin, interleaved=1)
        projected = op("MatMul", turned, directions.T * np.float32(width**-0.25))
        lengths = op("Mul", op("ReduceSumSquare", turned, [3]), np.float32(width**-0.5 / 2))
        shift = op("Add", lengths, op("ReduceMax", projected, peak_axes))
        return op("Add", op("Exp", op("Sub", projected, shift)), np.float32(EPSILON))

    q, k = random_features(attention.to_q, [3]), random_features(attention.to_k, [2, 3])
    # A column of ones beside the values gives the denominator in the same two products.
    v = op("Pad", by_head(attention.to_v), [0, 1], np.float32(1), [3])
    both = op("MatMul", q, graph.fused("FusedMatMul", k, v, transA=1))
    mixed = op("Div", *graph.op_with_outputs(2, "Split", both, [width, 1], axis=3))
    joined = op(
        "Reshape", op("Transpose", mixed, perm=[0, 2, 1, 3]), [1, -1, attention.heads * width]
    )
    return graph.dense(joined, attention.to_out)
