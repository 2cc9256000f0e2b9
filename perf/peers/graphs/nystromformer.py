"""Nyströmformer, as `Nystromformer.unpadded` computes it. A call has N blocks of 64 places."""

from functools import partial
from typing import Any

import numpy as np

from perf.peers.bert_layers import FIRST_POSITION
from perf.peers.encoder import PAD, Size
from perf.peers.graphs.attention import attend
from perf.peers.graphs.bert import embedded, layers
from perf.peers.graphs.builder import TOKENS, PeerGraph, values
from perf.peers.nystromformer import INVERSE_STEPS, LANDMARKS, Nystromformer


def nystromformer(graph: PeerGraph, encoder: Nystromformer) -> str:
    tokens = graph.in_blocks(TOKENS, LANDMARKS, np.int32(PAD))
    x = embedded(graph, encoder, tokens, FIRST_POSITION)
    mix = partial(_mix, graph, encoder.size)
    return graph.without_filler(layers(graph, encoder, x, mix, "FastGelu"))


def _mix(graph: PeerGraph, size: Size, attention: Any, q: str, k: str, v: str) -> str:
    op = graph.op
    q_marks, k_marks = (
        op("ReduceMean", op("Reshape", x, [1, LANDMARKS, -1, size.width]), [2], keepdims=0)
        for x in (q, k)
    )
    summary = attend(graph, q_marks, graph.without_filler(k), graph.without_filler(v), size.heads)
    mixed = attend(graph, q, k_marks, _solve(graph, size, q_marks, k_marks, summary), size.heads)
    return op("Add", mixed, _conv(graph, size, attention, v))


def _solve(graph: PeerGraph, size: Size, *marks: str) -> str:
    """The pseudo-inverse of the landmarks' own attention, times the summary."""
    op, eye = graph.op, np.eye(LANDMARKS, dtype=np.float32)
    q, k, summary = (
        op("Transpose", op("Reshape", x, [LANDMARKS, size.heads, -1]), perm=[1, 0, 2])
        for x in marks
    )
    scale = (size.width // size.heads) ** -0.5
    kernel = op("Softmax", graph.fused("FusedMatMul", q, k, transB=1, alpha=scale))
    largest = op("ReduceMax", op("ReduceSum", kernel, [1]), [2])
    inverse = op("Div", op("Transpose", kernel, perm=[0, 2, 1]), largest)
    for _ in range(INVERSE_STEPS):
        near = op("MatMul", kernel, inverse)
        term = op("Sub", 7 * eye, near)
        for constant in (15, 13):
            term = op("Sub", constant * eye, op("MatMul", near, term))
        inverse = graph.fused("FusedMatMul", inverse, term, alpha=1 / 4)
    solved = op("Transpose", op("MatMul", inverse, summary), perm=[1, 0, 2])
    return op("Reshape", solved, [1, LANDMARKS, size.width])


def _conv(graph: PeerGraph, size: Size, attention: Any, v: str) -> str:
    """The depthwise conv over the values, as a banded product on each block and its margins."""
    op, half = graph.op, LANDMARKS // 2
    taps = np.pad(values(attention.conv.weight.flatten(1)), ((0, 0), (LANDMARKS, LANDMARKS)))
    places = np.arange(2 * LANDMARKS)
    band = taps[:, None, LANDMARKS + places - places[:LANDMARKS, None]]  # [heads, 1, 64, 128]

    starts = op("Range", 0, op("Squeeze", op("Shape", v, start=1, end=2)), LANDMARKS)
    rows = op("Add", op("Unsqueeze", starts, [1]), places)  # [N, 128]
    rows = op("Add", op("Mul", rows, size.heads), np.arange(size.heads)[:, None, None])
    padded = op("Reshape", op("Pad", v, [half, half], "", [1]), [-1, size.width // size.heads])
    conv = op("MatMul", band, op("Gather", padded, rows))  # [heads, N, 64, width]
    return op("Reshape", op("Transpose", conv, perm=[1, 2, 0, 3]), [1, -1, size.width])
