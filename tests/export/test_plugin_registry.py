"""Registers the plugins with TensorRT's own Python layer, and asks them what its builder would.

Standard TensorRT's bindings install without its libraries. The C++ classes under that layer are
stood in for here, so this shows signatures, shapes and launches, and runs no plugin.
"""

import operator
import sys
from dataclasses import dataclass
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest.mock import MagicMock

import pytest

from tests.bundles import ARCHITECTURE, random_call_weights
from utterly_export.plugins import registry
from utterly_export.plugins.graphs import call_plugin_graph
from utterly_export.plugins.launches import launch_of
from utterly_export.plugins.ptx import PluginKernel
from utterly_export.plugins.specs import AttentionPlugin, ConvPlugin, SpanPoolPlugin
from utterly_runtime.calls.plugin_graph import PluginEncoder
from utterly_runtime.engines.interface import BatchLimits
from utterly_runtime.errors import SetupError


@dataclass
class Dimension:
    value: int


class Dimensions(list):
    MAX_DIMS = 8

    def __init__(self, rank):
        super().__init__([None] * rank)


ARITHMETIC = SimpleNamespace(
    constant=Dimension, operation=lambda function, a, b: Dimension(function(a.value, b.value))
)


def native_stand_in():
    trt = ModuleType("native")
    trt.IDimensionExpr, trt.Dims, trt.DimsExprs = Dimension, Dimensions, Dimensions
    trt.DynamicPluginTensorDesc = MagicMock
    trt.DimensionOperation = SimpleNamespace(
        SUM=operator.add, SUB=operator.sub, PROD=operator.mul, FLOOR_DIV=operator.floordiv
    )

    def any_other(name):
        if name.startswith("__"):
            raise AttributeError(name)
        setattr(trt, name, type(name, (), {}) if name.startswith("I") else MagicMock())
        return getattr(trt, name)

    trt.__getattr__ = any_other
    return trt


@pytest.fixture(scope="module")
def trtp():
    """The module `tensorrt.plugin`."""
    bindings = find_spec("tensorrt_bindings") or pytest.skip("TensorRT's bindings come with 'dev'")
    source = Path(bindings.origin).parent / "plugin" / "__init__.py"
    module = module_from_spec(spec_from_file_location("tensorrt_plugin_layer", source))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "tensorrt", native_stand_in())
        patch.setitem(sys.modules, module.__name__, module)
        module.__spec__.loader.exec_module(module)
    return module


CONV = ConvPlugin(96, 48, 5, 2, causal=False, relu=True, residual=True)


@pytest.mark.parametrize(
    ("plugin", "inputs", "outputs", "scalars"),
    [
        (CONV, [(1000, 96), (48, 5, 96), (48,), (10,), (1000, 48)], [(1000, 48)], [1000, 9]),
        (SpanPoolPlugin(768), [(1000, 768), (64,), (64,)], [(64, 768)], [1000]),
        (AttentionPlugin(32), [(1000, 32), (32,), (1,), (10,)], [(9, 32), (1000,)], [1000]),
    ],
    ids=["conv", "span pool", "attention"],
)
def test_tensorrt_learns_a_plugins_outputs_and_launch(
    trtp, monkeypatch, plugin, inputs, outputs, scalars
):
    monkeypatch.setattr(registry, "compile_plugin", lambda *_: PluginKernel("k", "ptx", 128, 4096))
    registry.register(trtp, plugin, 89)
    creator = trtp._lib._TemplatePluginCreator(plugin.name, "utterly", {})
    strictly_ahead_of_time = trtp.trt.QuickPluginCreationRequest.STRICT_AOT
    made = creator.create_plugin(plugin.name, "utterly", [], None, strictly_ahead_of_time)
    made.set_tactic(0)

    types = ["half"] + ["other"] * (len(inputs) - 1)
    assert made.get_output_data_types(types, list(map(len, inputs))) == ["half"] * len(outputs)
    given = [list(map(Dimension, shape)) for shape in inputs]
    shapes = made.get_output_shapes(given, [], ARITHMETIC)
    assert [tuple(axis.value for axis in shape) for shape in shapes] == outputs

    launch, arguments = SimpleNamespace(), MagicMock()
    tensors = [MagicMock() for _ in inputs + outputs]
    made.get_launch_params(given, tensors, len(inputs), launch, arguments, ARITHMETIC)
    geometry = [getattr(launch, name).expr.value for name in ("grid_x", "block_x", "shared_mem")]
    assert geometry == [launch_of(plugin).programs(inputs), 128, 4096]
    assert [call.args[1].expr.value for call in arguments.__setitem__.call_args_list] == scalars


def test_a_parser_that_takes_the_bodies_instead_is_caught(monkeypatch):
    trt = pytest.importorskip("tensorrt_rtx", reason="tensorrt-rtx comes with the 'dev' extra")
    monkeypatch.setattr(trt, "QuickPluginCreationRequest", None, raising=False)
    monkeypatch.setattr(registry, "import_module", lambda name: None)
    monkeypatch.setattr(registry, "register", lambda *_: None)
    batch_limits = BatchLimits(1_024, 8)
    graph = call_plugin_graph(ARCHITECTURE, random_call_weights(ARCHITECTURE), batch_limits)
    with pytest.raises(SetupError, match="took 0 of 11 nodes as plugins"):
        registry.builder_with_plugins(
            trt, graph, PluginEncoder(ARCHITECTURE, batch_limits).signature, 89
        )
