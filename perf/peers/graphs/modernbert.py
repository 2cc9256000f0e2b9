"""ModernBERT."""

import torch

from perf.peers.graphs.attention import attend
from perf.peers.graphs.builder import TOKENS, PeerGraph
from perf.peers.modernbert import ModernBert


def modernbert(graph: PeerGraph, encoder: ModernBert) -> str:
    op, size, library = graph.op, encoder.size, encoder.library
    reaches = {"full_attention": None, "sliding_attention": library.config.sliding_window}
    turns = {kind: _turns(graph, encoder, kind) for kind in set(library.config.layer_types)}
    x = graph.norm(graph.embed(TOKENS, encoder.embedding), library.embeddings.norm)
    for layer, kind in zip(library.layers, library.config.layer_types, strict=True):
        normed = graph.norm(x, layer.attn_norm)
        q, k, v = (graph.dense(normed, layer.attn.Wqkv, part) for part in _parts(3, size.width))
        q, k = (graph.turned(part, *turns[kind]) for part in (q, k))
        mixed = attend(graph, q, k, v, size.heads, reaches[kind])
        x = op("Add", x, graph.dense(mixed, layer.attn.Wo))
        normed = graph.norm(x, layer.mlp_norm)
        hidden, gate = (graph.dense(normed, layer.mlp.Wi, p) for p in _parts(2, size.feed_forward))
        x = op("Add", x, graph.dense(op("Mul", graph.fused("Gelu", hidden), gate), layer.mlp.Wo))
    return graph.norm(x, library.final_norm)


def _turns(graph: PeerGraph, encoder: ModernBert, kind: str) -> list[str]:
    """The cosines and the sines: [L, half a head's width] each."""
    positions = torch.arange(encoder.size.positions)[None]
    tables = encoder.library.rotary_emb(encoder.embedding.weight, positions, kind)
    return [graph.by_position(t[0].chunk(2, -1)[0], graph.length_of_tokens) for t in tables]


def _parts(count: int, width: int) -> list[slice]:
    """A joined layer's outputs. Separate products spare the copy that would split them."""
    return [slice(index * width, (index + 1) * width) for index in range(count)]
