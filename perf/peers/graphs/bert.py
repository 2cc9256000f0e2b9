"""Longformer and MiniLM, which differ in how far attention reaches, and a BERT layer's parts."""

from collections.abc import Callable
from typing import Any

from perf.peers.bert_layers import FIRST_POSITION, BertLayers
from perf.peers.graphs.attention import attend
from perf.peers.graphs.builder import TOKENS, PeerGraph
from perf.peers.longformer import Longformer
from perf.peers.minilm import MiniLm

Mix = Callable[[Any, str, str, str], str]  # of a layer's attention module, queries, keys and values


def longformer(graph: PeerGraph, encoder: Longformer) -> str:
    def mix(_: Any, q: str, k: str, v: str) -> str:
        return attend(graph, q, k, v, encoder.size.heads, encoder.radius)

    return layers(graph, encoder, embedded(graph, encoder, TOKENS, FIRST_POSITION), mix, "Gelu")


def minilm(graph: PeerGraph, encoder: MiniLm) -> str:
    """Of one window."""

    def mix(_: Any, q: str, k: str, v: str) -> str:
        return attend(graph, q, k, v, encoder.size.heads)

    return layers(graph, encoder, embedded(graph, encoder, TOKENS, 0), mix, "Gelu")


def embedded(graph: PeerGraph, encoder: BertLayers, tokens: str, first_position: int) -> str:
    embeddings = encoder.library.embeddings
    table = embeddings.position_embeddings.weight + embeddings.token_type_embeddings.weight
    placed = graph.by_position(table[first_position:], graph.op("Shape", tokens, start=1))
    x = graph.op("Add", graph.embed(tokens, encoder.embedding), placed)
    return graph.norm(x, embeddings.LayerNorm)


def layers(graph: PeerGraph, encoder: BertLayers, x: str, mix: Mix, activation: str) -> str:
    def added(output: Any, branch: str, x: str) -> str:
        return graph.norm(graph.op("Add", graph.dense(branch, output.dense), x), output.LayerNorm)

    for layer in encoder.library.encoder.layer:
        attention = layer.attention.self
        q, k, v = (graph.dense(x, p) for p in (attention.query, attention.key, attention.value))
        x = added(layer.attention.output, mix(attention, q, k, v), x)
        x = added(
            layer.output, graph.fused(activation, graph.dense(x, layer.intermediate.dense)), x
        )
    return x
