"""How fast this CPU multiplies on ONNX Runtime, and how many multiply-accumulates a token needs."""

from collections.abc import Callable
from functools import partial

import numpy as np

from perf.record import time_paths
from utterly_export.calls.weights import folding_pays
from utterly_export.calls.winograd import macs_per_pair
from utterly_export.graph_builder import GraphBuilder
from utterly_runtime.calls.architecture import Architecture
from utterly_runtime.calls.graph import takes_winograd_convs
from utterly_runtime.engines.graph import RunGraph, Signature, TensorSpec
from utterly_runtime.engines.onnx_session import open_session

_ROWS, _WIDTH, _TAPS, _CHAIN = 2_048, 768, 5, 8
_SHAPE = (1, _ROWS, _WIDTH)


def macs_per_token(architecture: Architecture, precision: str) -> float:
    """Between channels, in that precision's graph. A table may replace the first layer's."""
    winograd = precision == "fp32" and takes_winograd_convs(architecture)
    total, inputs = 0.0, 0 if folding_pays(architecture) else architecture.embedding
    for filters in architecture.filters:
        for taps in architecture.kernel_sizes:
            each = macs_per_pair(taps) if winograd else taps
            total += filters * (each * (inputs + filters) + inputs * (inputs != filters))
        inputs = 2 * filters
    return total


def ceilings() -> dict[str, dict[str, float]]:
    x = {"x": np.ones(_SHAPE, np.float32)}
    paths = {name: partial(_session(chain), x) for name, chain in _CHAINS.items()}
    macs = _CHAIN * _ROWS * _WIDTH * _WIDTH
    return {
        name: {"macs_per_s": 1e3 * macs * (_TAPS if name == "int8" else 1) / row["p10_ms"]}
        for name, row in time_paths(paths, rounds=9).items()
    }


def _fp32_products(graph: GraphBuilder, x: str) -> str:
    for _ in range(_CHAIN):
        x = graph.op("MatMul", x, np.eye(_WIDTH, dtype=np.float32))
    return x


def _int8_convs(graph: GraphBuilder, x: str) -> str:
    """With VNNI, ONNX Runtime's int8 conv multiplies faster than its int8 matrix product."""
    unit = (np.float32(1), np.uint8(0))  # a scale and a zero
    weight = (np.ones((_WIDTH, _WIDTH, _TAPS), np.int8), np.float32(1), np.int8(0))
    x = graph.op("QuantizeLinear", x, *unit)
    for _ in range(_CHAIN):
        x = graph.op(
            "QLinearConv",
            *(x, *unit, *weight, *unit),
            domain="com.microsoft",
            channels_last=1,
            pads=[0, _TAPS - 1],
        )
    return graph.op("DequantizeLinear", x, *unit)


_CHAINS = {"fp32": _fp32_products, "int8": _int8_convs}


def _session(chain: Callable[[GraphBuilder, str], str]) -> RunGraph:
    graph = GraphBuilder()
    y = chain(graph, "x")
    tensors = ((TensorSpec(name, "float32", *[_SHAPE] * 3),) for name in "xy")
    return open_session(graph.serialize(Signature(*tensors), {"y": y}))
