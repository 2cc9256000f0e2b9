"""Launches the very PTX that a plan embeds, through the CUDA driver, as TensorRT would."""

import ctypes

import pytest
import torch

from tests.export.plugin_cases import assert_rounded, case
from utterly_export.plugins.launches import launch_of
from utterly_export.plugins.ptx import compile_plugin
from utterly_export.plugins.specs import AttentionPlugin, ConvPlugin, SpanPoolPlugin

pytestmark = pytest.mark.gpu

PLUGINS = [  # a conv for each tile, and one whose channels fit none
    ConvPlugin(768, 48, 11, 1, causal=False, relu=True, residual=False),
    ConvPlugin(768, 48, 1, 1, causal=False, relu=False, residual=False),
    ConvPlugin(384, 384, 11, 8, causal=False, relu=True, residual=True),
    ConvPlugin(128, 128, 5, 8, causal=True, relu=True, residual=True),
    ConvPlugin(32, 32, 5, 2, causal=False, relu=True, residual=False),
    ConvPlugin(16, 16, 11, 1, causal=False, relu=True, residual=True),
    ConvPlugin(20, 44, 4, 3, causal=False, relu=True, residual=True),
    SpanPoolPlugin(768),
    SpanPoolPlugin(40),
    AttentionPlugin(256),
    AttentionPlugin(24),
]
LENGTHS = [256, 1, 0, 131, 17, 255, 200, 3, 0, 0]


def checked(answer):
    status, *values = answer
    assert not status, status.name
    return values[0] if values else None


def run_ptx(plugin, capability, inputs):
    """torch holds the memory, and has made its context current."""
    driver = pytest.importorskip("cuda.bindings.driver", reason="needs cuda-bindings")
    kernel, launch = compile_plugin(plugin, capability), launch_of(plugin)
    shapes = [array.shape for array in inputs]
    read = [torch.from_numpy(array).cuda() for array in inputs]
    written = [
        torch.full(shape, torch.nan, dtype=torch.float16, device="cuda")
        for shape in plugin.output_shapes(shapes)
    ]
    arguments = [
        *(ctypes.c_uint64(tensor.data_ptr()) for tensor in read),
        *(ctypes.c_int32(scalar(shapes)) for scalar in launch.scalars.values()),
        *(ctypes.c_uint64(tensor.data_ptr()) for tensor in written),
    ]
    pointers = (ctypes.c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
    geometry = (launch.programs(shapes), 1, 1, kernel.threads, 1, 1, kernel.shared_bytes)
    module = checked(driver.cuModuleLoadData(kernel.ptx.encode() + b"\0"))
    try:
        function = checked(driver.cuModuleGetFunction(module, kernel.name.encode()))
        checked(driver.cuLaunchKernel(function, *geometry, 0, ctypes.addressof(pointers), 0))
        torch.cuda.synchronize()
    finally:
        driver.cuModuleUnload(module)
    return [tensor.cpu().numpy() for tensor in written]


@pytest.mark.parametrize("plugin", PLUGINS, ids=lambda plugin: plugin.name)
def test_the_ptx_gives_the_right_numbers(plugin):
    major, minor = torch.cuda.get_device_capability()
    inputs, exact = case(plugin, LENGTHS)
    for capability in {80, 10 * major + minor}:  # a GPU that PTX 8.0 does not know gets sm_80's
        for given, right in zip(run_ptx(plugin, capability, inputs), exact, strict=True):
            assert_rounded(given, right)
