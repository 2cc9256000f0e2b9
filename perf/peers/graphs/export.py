"""A peer's ONNX files."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from perf.peers.encoder import Encoder
from perf.peers.graphs.bert import longformer, minilm
from perf.peers.graphs.builder import OUTPUT, TOKENS, PeerGraph, free, values
from perf.peers.graphs.int8 import DynamicGraph, RangesGraph, StaticGraph
from perf.peers.graphs.modernbert import modernbert
from perf.peers.graphs.nystromformer import nystromformer
from perf.peers.graphs.performer import performer
from perf.peers.graphs.reformer import reformer
from perf.peers.graphs.sessions import CALL_LOGITS, MAX_POOLED, UTTERANCE_LOGITS
from perf.peers.longformer import Longformer
from perf.peers.minilm import WINDOW, MiniLm
from perf.peers.modernbert import ModernBert
from perf.peers.network import PeerNetwork
from perf.peers.nystromformer import Nystromformer
from perf.peers.performer import Performer
from perf.peers.reformer import Reformer
from utterly_export.graph_builder import GraphBuilder
from utterly_runtime.engines.graph import Signature
from utterly_runtime.engines.onnx_session import open_session

_WRITERS: Mapping[type[Encoder], Callable[[PeerGraph, Any], str]] = {
    Longformer: longformer,
    Nystromformer: nystromformer,
    Performer: performer,
    Reformer: reformer,
    ModernBert: modernbert,
    MiniLm: minilm,
}


def encoder_graph(encoder: Encoder, kind: str) -> bytes:
    """From tokens [1, L] to features [1, L, features]. `kind` is one of `KINDS`."""
    graph = KINDS[kind](encoder)
    return graph.finish(_features(graph, encoder))


def heads_graph(network: PeerNetwork) -> bytes:
    """From the max-pooled features of one call's utterances to both heads' logits."""
    graph = GraphBuilder()

    def logits(max_pooled: str, head: nn.Linear | None) -> str:
        assert head is not None, "the timed peers have both heads"
        return graph.op("Gemm", max_pooled, values(head.weight), values(head.bias), transB=1)

    outputs = {
        CALL_LOGITS: logits(graph.op("ReduceMax", MAX_POOLED, [0]), network.call_head),
        UTTERANCE_LOGITS: logits(MAX_POOLED, network.utterance_head),
    }
    specs = tuple(free(name, "float32", 2) for name in outputs)
    return graph.serialize(Signature((free(MAX_POOLED, "float32", 2),), specs), outputs)


def _features(graph: PeerGraph, encoder: Encoder) -> str:
    torch.manual_seed(0)  # Reformer's rotations are those that its library draws from this seed
    return _WRITERS[type(encoder)](graph, encoder)


def _calibrated(encoder: Encoder) -> PeerGraph:
    graph = RangesGraph()
    _features(graph, encoder)
    tokens = np.random.default_rng(1).integers(encoder.size.vocabulary, size=(1, WINDOW))
    run = open_session(graph.finish(graph.ranges(), rank=2))
    return StaticGraph(run({TOKENS: tokens.astype(np.int32)})[OUTPUT])


KINDS: Mapping[str, Callable[[Encoder], PeerGraph]] = {
    "fp32": lambda _: PeerGraph(),
    "dynamic": lambda _: DynamicGraph(),
    "static": _calibrated,
}
