"""Reformer, as `Reformer.unpadded` computes it. A call has N chunks, and P places in all.

The library draws its rotations anew in every run. A graph keeps those that it was written with.
"""

from typing import Any

import numpy as np
import torch

from perf.peers.encoder import PAD, Size
from perf.peers.graphs.builder import TOKENS, PeerGraph, values
from perf.peers.reformer import BUCKETS, CHUNK, PADDING_BIAS, SELF_BIAS, Reformer


def reformer(graph: PeerGraph, encoder: Reformer) -> str:
    op, library = graph.op, encoder.library
    tokens = graph.in_blocks(TOKENS, CHUNK, np.int32(PAD))
    count = op("Shape", tokens, start=1)
    placed = graph.by_position(library.embeddings.position_embeddings.embedding.weight, count)
    x = y = op("Add", graph.embed(tokens, encoder.embedding), placed)
    chunks = _Chunks(graph, encoder.size, count)
    for layer, kind in zip(library.encoder.layers, library.config.attn_layers, strict=True):
        attention, feed_forward = layer.attention, layer.feed_forward
        mix = chunks.local if kind == "local" else chunks.hashed
        mixed = mix(attention.self_attention, graph.norm(y, attention.layer_norm))
        x = op("Add", x, graph.dense(mixed, attention.output.dense))
        hidden = graph.dense(graph.norm(x, feed_forward.layer_norm), feed_forward.dense.dense)
        y = op("Add", y, graph.dense(op("Relu", hidden), feed_forward.output.dense))
    return graph.norm(graph.without_filler(op("Concat", x, y, axis=2)), library.encoder.layer_norm)


class _Chunks:
    """Attention in which a chunk sees itself and the one before. The first has the last."""

    def __init__(self, graph: PeerGraph, size: Size, count: str) -> None:
        self._graph, self._size, self._count = graph, size, count
        op, columns = graph.op, np.arange(2 * CHUNK)
        self._places = graph.count_up(count)  # [P]
        self._real = op("Less", self._places, graph.length_of_tokens)
        starts = op("Unsqueeze", op("Range", 0, op("Squeeze", count), CHUNK), [1])
        self._seen = op("Mod", op("Add", starts, columns - CHUNK), count)  # [N, 2 * chunk]

        # The filler sorts last in every head, so both kinds of layer have it in the same places.
        counts = op("Unsqueeze", op("Gather", self._real, self._seen), [1, 2])
        # A sequence of one chunk is its own previous one, and would see each token twice.
        counts = op("And", counts, op("Or", op("Greater", count, CHUNK), columns >= CHUNK))
        bias = op("Where", counts, np.float32(0), np.float32(PADDING_BIAS))
        self._local_bias = op("Expand", bias, [1, 1, CHUNK, 1])  # [N, 1, chunk, 2 * chunk]
        itself = columns == columns[CHUNK:, None]
        self._hashed_bias = op("Where", itself, np.float32(SELF_BIAS), self._local_bias)

    def local(self, attention: Any, x: str) -> str:
        graph, parts = self._graph, (attention.query, attention.key, attention.value)
        q, k, v = (graph.dense(x, part) for part in parts)
        k, v = (graph.op("Gather", part, self._seen, axis=1) for part in (k, v))
        return self._attend(q, k, v, self._local_bias)

    def hashed(self, attention: Any, x: str) -> str:
        graph, op, heads = self._graph, self._graph.op, self._size.heads
        width = self._size.width // heads
        qk, v = (  # [P * heads, width]
            op("Reshape", graph.dense(x, part), [-1, width])
            for part in (attention.query_key, attention.value)
        )
        rows = self._rows_by_bucket(qk)
        seen = op("Gather", rows, self._seen)
        k = op("SimplifiedLayerNormalization", qk, np.ones(width, np.float32), epsilon=1e-6)
        q, k, v = op("Gather", qk, rows), op("Gather", k, seen), op("Gather", v, seen)
        mixed = op("Reshape", self._attend(q, k, v, self._hashed_bias), [-1, width])
        rows = op("Reshape", rows, [-1])
        back = op("ScatterElements", rows, rows, graph.count_up(op("Shape", rows)))
        return op("Reshape", op("Gather", mixed, back), [1, -1, self._size.width])

    def _rows_by_bucket(self, qk: str) -> str:
        """[P, heads]: each head's rows of `qk`, in the order of their buckets."""
        op, heads = self._graph.op, self._size.heads
        width = self._size.width // heads
        rotations = values(torch.randn((heads, width, BUCKETS // 2)))
        by_head = op("Transpose", op("Reshape", qk, [-1, heads, width]), perm=[1, 0, 2])
        sides = op("MatMul", by_head, np.concatenate([rotations, -rotations], axis=2))
        buckets = op("Where", self._real, op("ArgMax", sides, axis=2, keepdims=0), BUCKETS)
        # TopK keeps equal values in their order, as the library's sort does.
        _, order = self._graph.op_with_outputs(2, "TopK", buckets, self._count, largest=0)
        return op("Add", op("Mul", op("Transpose", order), heads), np.arange(heads))

    def _attend(self, q: str, k: str, v: str, bias: str) -> str:
        graph, size = self._graph, self._size
        q = graph.op("Reshape", q, [-1, CHUNK, size.width])
        k, v = (graph.op("Reshape", x, [-1, 2 * CHUNK, size.width]) for x in (k, v))
        mixed = graph.fused("MultiHeadAttention", q, k, v, "", "", bias, num_heads=size.heads)
        return graph.op("Reshape", mixed, [1, -1, size.width])
