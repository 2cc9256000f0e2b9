"""Registers a graph's plugins with TensorRT, which then embeds their PTX in the plan."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from inspect import Parameter, Signature
from types import GenericAlias
from typing import Any

from utterly_export.plans.builder import PlanBuilder, TensorRT
from utterly_export.plugins.graphs import plugin_nodes
from utterly_export.plugins.launches import launch_of
from utterly_export.plugins.ptx import compile_plugin
from utterly_export.plugins.specs import NAMESPACE, Plugin
from utterly_runtime.engines import graph as graph_engine
from utterly_runtime.errors import SetupError


def builder_with_plugins(
    trt: TensorRT, graph: bytes, signature: graph_engine.Signature, capability: int
) -> PlanBuilder:
    if not hasattr(trt, "QuickPluginCreationRequest"):
        raise SetupError(
            f"TensorRT {trt.__version__} has no ahead-of-time plugins: export without --plugins"
        )
    nodes = plugin_nodes(graph)
    for plugin in nodes:
        register(import_module(f"{trt.__name__}.plugin"), plugin, capability)
    builder = PlanBuilder(trt, graph, signature)
    # A parser that does not find a plugin takes the node's body, and says nothing.
    layers = map(builder.network.get_layer, range(builder.network.num_layers))
    taken = sum(layer.type == trt.LayerType.PLUGIN_V3 for layer in layers)
    if taken != len(nodes):
        raise SetupError(
            f"TensorRT took {taken} of {len(nodes)} nodes as plugins: export without --plugins"
        )
    return builder


@cache  # TensorRT refuses a name that it already has
def register(trtp: Any, plugin: Plugin, capability: int) -> None:
    """`trtp` is the module `tensorrt.plugin`."""
    launch, kernel = launch_of(plugin), compile_plugin(plugin, capability)

    def describe(*inputs: Any) -> tuple[Any, ...]:
        shapes = plugin.output_shapes([tuple(tensor.shape_expr) for tensor in inputs])
        return tuple(trtp.from_shape_expr(shape, inputs[0].dtype) for shape in shapes)

    def implement(*arguments: Any) -> tuple[Any, ...]:
        shapes = [tuple(tensor.shape_expr) for tensor in arguments[: len(plugin.tensors)]]
        geometry = trtp.KernelLaunchParams(
            grid_x=launch.programs(shapes), block_x=kernel.threads, shared_mem=kernel.shared_bytes
        )
        scalars = trtp.SymIntExprs(len(launch.scalars))
        for index, scalar in enumerate(launch.scalars.values()):
            scalars[index] = trtp.SymInt32(scalar(shapes))
        return kernel.name, kernel.ptx, geometry, scalars

    inputs = dict.fromkeys(plugin.tensors, trtp.TensorDesc)
    outputs = GenericAlias(tuple, (trtp.TensorDesc,) * plugin.output_count)
    launched = GenericAlias(tuple, (str, str, trtp.KernelLaunchParams, trtp.SymIntExprs))
    name = f"{NAMESPACE}::{plugin.name}"
    trtp.register(name)(_annotated(describe, inputs, outputs))
    arguments = {**inputs, "outputs": outputs, "tactic": int}
    trtp.aot_impl(name)(_annotated(implement, arguments, launched))


def _annotated(function: Any, parameters: dict[str, Any], returns: Any) -> Callable[..., Any]:
    """TensorRT learns a plugin's tensors from its functions' parameters and their annotations."""
    kind = Parameter.POSITIONAL_OR_KEYWORD
    named = [Parameter(name, kind, annotation=hint) for name, hint in parameters.items()]
    function.__signature__ = Signature(named, return_annotation=returns)
    return function  # type: ignore[no-any-return]
