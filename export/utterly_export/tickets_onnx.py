"""The ticket network as an ONNX graph, in forms that TensorRT builds."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from utterly_export.graph_builder import FLOAT_TYPES, FloatPrecision, GraphBuilder, Weights
from utterly_runtime.tickets.architecture import MLP_LAYERS, Architecture
from utterly_runtime.tickets.graph import signature
from utterly_runtime.tickets.packing import GPU_LIMITS

Pool = Callable[[GraphBuilder, str, str, str, str, DTypeLike], tuple[str, str]]

_ONNX_GATES = [0, 3, 1, 2]  # input, output, forget, cell: where torch's order has each


def attention_pooling(
    graph: GraphBuilder, h: str, w: str, b: str, offsets: str, dtype: DTypeLike
) -> tuple[str, str]:
    """`attention_pool` in standard operators: h [T, C] gives pooled [B, C] and weights [T]."""
    op = graph.op
    scores = op("Add", op("MatMul", h, op("Unsqueeze", w, [1])), b)  # [T, 1]
    # tanh bounds the scores, so no maximum is taken off and no large mask constant is needed.
    unscaled = op("Transpose", op("Exp", op("Tanh", scores)), perm=[1, 0])
    rows = graph.row_numbers(h)
    # Whether each row is before each offset, [B + 1, T], steps from 0 to 1 at the row's sequence.
    before = graph.cast(op("Less", rows, op("Unsqueeze", offsets, [1])), dtype)
    end = [np.iinfo(np.int32).max]
    inside = op("Sub", op("Slice", before, [1], end, [0]), op("Slice", before, [0], [-1], [0]))
    masked = op("Mul", inside, unscaled)  # [B, T]
    # One word adds at least 1 / e, so only an empty sequence meets the floor.
    totals = op("Max", op("ReduceSum", masked, [1]), np.array(0.25, dtype))
    shares = op("Div", masked, totals)
    return op("MatMul", shares, h), op("ReduceSum", shares, [0], keepdims=0)


def ticket_graph(
    architecture: Architecture,
    weights: Weights,
    precision: FloatPrecision,
    *,
    pool: Pool = attention_pooling,
) -> bytes:
    graph, dtype = GraphBuilder(), FLOAT_TYPES[precision]

    def weight(name: str) -> str:
        return graph.weight(weights[name], dtype)

    def linear(name: str, x: str) -> str:
        return graph.op("Gemm", x, weight(f"{name}.weight"), weight(f"{name}.bias"), transB=1)

    branches, outputs = [], {}
    if architecture.embedding:
        h = graph.cast(_lstm(graph, architecture, weights), dtype)
        w, b = weight("attention.weight"), weight("attention.bias")
        pooled, outputs["attention"] = pool(graph, h, w, b, "offsets", dtype)
        branches.append(pooled)
    for name in architecture.feature_branches:
        x = graph.cast(name, dtype)
        for layer in range(MLP_LAYERS):
            x = graph.op("Relu", linear(f"{name}.{layer}", x))
        branches.append(x)
    outputs["logits"] = linear("head", graph.op("Concat", *branches, axis=1))
    return graph.serialize(
        signature(architecture, GPU_LIMITS),
        {name: graph.cast(tensor, np.float32) for name, tensor in outputs.items()},
    )


def _lstm(graph: GraphBuilder, architecture: Architecture, weights: Weights) -> str:
    """Both directions' states, packed: [T, 2H]. TensorRT takes `sequence_lens` only in fp32."""

    def gates(name: str) -> NDArray[Any]:
        weight = weights[f"lstm.{name}"]
        return weight.reshape(2, 4, -1)[:, _ONNX_GATES].reshape(weight.shape).astype(np.float32)

    states = graph.op(  # [steps, 2, B, H]
        "LSTM",
        graph.op("Gather", "vectors", "grid"),
        gates("input_weight"),
        gates("recurrent_weight"),
        np.pad(gates("bias"), [(0, 0), (0, 4 * architecture.lstm)]),  # no second, recurrent bias
        "lengths",
        direction="bidirectional",
        hidden_size=architecture.lstm,
    )
    side_by_side = graph.op("Transpose", states, perm=[0, 2, 1, 3])
    return graph.op(
        "Gather", graph.op("Reshape", side_by_side, [-1, 2 * architecture.lstm]), "cells"
    )
