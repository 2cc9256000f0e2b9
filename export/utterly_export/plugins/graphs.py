"""The fp16 graphs with plugin nodes. Each node also has a body, as an ONNX local function.

TensorRT silently takes the body when it misses a plugin, so the builder counts the plugin layers.
"""

import json
from dataclasses import asdict
from typing import get_args

import numpy as np
import onnx
from numpy.typing import DTypeLike

from utterly_export.graph_builder import GraphBuilder, Weights
from utterly_export.plugins.bodies import body
from utterly_export.plugins.specs import (
    NAMESPACE,
    AttentionPlugin,
    ConvPlugin,
    Plugin,
    SpanPoolPlugin,
)
from utterly_export.tickets_onnx import ticket_graph
from utterly_runtime.calls import architecture as calls
from utterly_runtime.calls.graph import MAX_POOLED, TOKENS
from utterly_runtime.calls.plugin_graph import ENDS, OFFSETS, STARTS, PluginEncoder
from utterly_runtime.engines.interface import BatchLimits
from utterly_runtime.tickets import architecture as tickets

# What makes TensorRT's parser look a node up among the ahead-of-time plugins.
_MARKS = {"plugin_namespace": NAMESPACE, "aot": 1}


def call_plugin_graph(
    architecture: calls.Architecture, weights: Weights, batch_limits: BatchLimits
) -> bytes:
    graph = GraphBuilder()

    def conv(name: str, x: str, dilation: int, *residual: str, relu: bool = True) -> str:
        outputs, taps, inputs = weights[f"{name}.weight"].shape
        plugin = ConvPlugin(
            inputs, outputs, taps, dilation, architecture.causal, relu, bool(residual)
        )
        weight, bias = (
            graph.weight(weights[f"{name}.{n}"], np.float16) for n in ("weight", "bias")
        )
        return _node(graph, plugin, x, weight, bias, OFFSETS, *residual)[0]

    def block(name: str, x: str, dilation: int) -> str:
        skip = conv(f"{name}.skip", x, 1, relu=False) if f"{name}.skip.weight" in weights else x
        return conv(f"{name}.conv2", conv(f"{name}.conv1", x, dilation), dilation, skip)

    x = graph.lookup(weights["embedding.weight"], TOKENS, np.float16)
    for index, dilation in enumerate(architecture.dilations):
        blocks = [block(f"layers.{index}.{tower}", x, dilation) for tower in calls.TOWERS]
        x = graph.op("Concat", *blocks, axis=1)
    [max_pooled] = _node(graph, SpanPoolPlugin(architecture.features), x, STARTS, ENDS)
    return graph.serialize(
        PluginEncoder(architecture, batch_limits).signature,
        {MAX_POOLED: graph.cast(max_pooled, np.float32)},
    )


def ticket_plugin_graph(architecture: tickets.Architecture, weights: Weights) -> bytes:
    def pool(
        graph: GraphBuilder, h: str, w: str, b: str, offsets: str, dtype: DTypeLike
    ) -> tuple[str, str]:
        pooled, attention = _node(graph, AttentionPlugin(2 * architecture.lstm), h, w, b, offsets)
        return pooled, attention

    return ticket_graph(architecture, weights, "fp16", pool=pool)


def plugin_nodes(graph: bytes) -> list[Plugin]:
    """The plugin of each plugin node."""
    model = onnx.load_model_from_string(graph)
    kinds = {kind.__name__: kind for kind in get_args(Plugin)}
    described = {function.name: json.loads(function.doc_string) for function in model.functions}
    plugins = {name: kinds[kind](**fields) for name, (kind, fields) in described.items()}
    return [plugins[node.op_type] for node in model.graph.node if node.domain == NAMESPACE]


def _node(graph: GraphBuilder, plugin: Plugin, *inputs: str) -> list[str]:
    if plugin.name not in graph.functions:
        inner = GraphBuilder(prefix=f"{plugin.name}_")
        graph.functions[plugin.name] = inner.function(
            NAMESPACE,
            plugin.name,
            plugin.tensors,
            body(inner, plugin),
            attributes=list(_MARKS),
            description=json.dumps([type(plugin).__name__, asdict(plugin)]),
        )
    return graph.op_with_outputs(
        plugin.output_count, plugin.name, *inputs, domain=NAMESPACE, **_MARKS
    )
