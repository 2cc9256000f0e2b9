"""What can be shown of the plugins with no GPU: their launches, their PTX and their bodies."""

import re
import subprocess
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
import pytest
import torch
import triton

from tests.bundles import random_call_weights
from tests.conftest import HAS_GPU
from tests.export.plugin_cases import assert_rounded, case
from utterly_export.graph_builder import GraphBuilder
from utterly_export.plugins.bodies import body
from utterly_export.plugins.graphs import call_plugin_graph, plugin_nodes
from utterly_export.plugins.launches import launch_of
from utterly_export.plugins.ptx import SHARED_LIMIT, compile_plugin
from utterly_export.plugins.specs import AttentionPlugin, ConvPlugin, SpanPoolPlugin
from utterly_runtime.calls.architecture import PRESETS
from utterly_runtime.engines.graph import Signature, TensorSpec
from utterly_runtime.engines.interface import BatchLimits
from utterly_runtime.engines.onnx_session import open_session
from utterly_runtime.errors import SetupError

SMALL_PLUGINS = [
    ConvPlugin(16, 48, 3, 2, causal=False, relu=True, residual=True),  # two accumulators
    ConvPlugin(12, 40, 4, 3, causal=True, relu=False, residual=False),  # two ragged column tiles
    SpanPoolPlugin(300),
    AttentionPlugin(24),
]
LENGTHS = [100, 1, 0, 37, 2, 0, 0]


def name_of(value):
    return getattr(value, "name", None)


@pytest.mark.skipif(HAS_GPU, reason="on a GPU the PTX itself is launched")
@pytest.mark.parametrize("plugin", SMALL_PLUGINS, ids=name_of)
def test_a_launch_gives_the_right_numbers_in_the_interpreter(plugin):
    from tests.kernels.interpreter import repair

    repair()
    inputs, exact = case(plugin, LENGTHS)
    launch, shapes = launch_of(plugin), [array.shape for array in inputs]
    outputs = [torch.full(shape, torch.nan).half() for shape in plugin.output_shapes(shapes)]
    scalars = [scalar(shapes) for scalar in launch.scalars.values()]
    in_kernel_order = [name for name in launch.kernel.arg_names if name not in launch.constants]
    arguments = zip(
        in_kernel_order, [*map(torch.from_numpy, inputs), *scalars, *outputs], strict=True
    )
    launch.kernel[(launch.programs(shapes),)](**dict(arguments), **launch.constants)
    for given, right in zip(outputs, exact, strict=True):
        assert_rounded(given.numpy(), right)


@pytest.mark.parametrize("plugin", SMALL_PLUGINS, ids=name_of)
def test_a_body_gives_the_right_numbers(plugin):
    inputs, exact = case(plugin, [256, 255, 129, *LENGTHS])
    graph = GraphBuilder()
    outputs = {f"output_{index}": name for index, name in enumerate(body(graph, plugin))}
    fed = dict(zip(plugin.tensors, inputs, strict=True))
    signature = Signature(
        tuple(TensorSpec(name, a.dtype.name, *[a.shape] * 3) for name, a in fed.items()),
        tuple(
            TensorSpec(n, "float16", *[a.shape] * 3) for n, a in zip(outputs, exact, strict=True)
        ),
    )
    given = open_session(graph.serialize(signature, outputs), threads=1)(fed)
    for name, right in zip(outputs, exact, strict=True):
        assert_rounded(given[name], right, roundings=8)


def test_every_conv_and_the_pooling_of_a_call_network_is_a_plugin_node():
    tiny = replace(PRESETS["tiny"], filters=(16, 32, 64, 128))
    nodes = plugin_nodes(call_plugin_graph(tiny, random_call_weights(tiny), BatchLimits(1024, 8)))
    assert len(nodes) == 4 * 2 * 2 + 2 + 1  # only the first layer changes a tower's width
    assert nodes[-2] == ConvPlugin(128, 128, 11, 8, causal=False, relu=True, residual=True)
    assert nodes[-1] == SpanPoolPlugin(256)


@pytest.fixture(scope="module")
def compiler():
    """A process that has never seen TRITON_INTERPRET."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("TRITON_INTERPRET", raising=False)
            pool.submit(np.zeros, 0).result()
        yield lambda *arguments: pool.submit(compile_plugin, *arguments).result()


@pytest.mark.parametrize(
    ("plugin", "capability", "parameters"),
    [
        # The widest tile takes the most shared memory, and takes the most on sm_90.
        (ConvPlugin(384, 384, 11, 8, False, True, True), 90, "PPPPP ii P"),
        (ConvPlugin(768, 48, 5, 1, False, True, False), 89, "PPPP ii P"),
        (ConvPlugin(1024, 1024, 15, 8, True, True, True), 120, "PPPPP ii P"),
        (SpanPoolPlugin(768), 90, "PPP i P"),
        (AttentionPlugin(256), 80, "PPPP i PP"),
    ],
    ids=name_of,
)
def test_the_ptx_fits_tensorrt(compiler, tmp_path, plugin, capability, parameters):
    kernel = compiler(plugin, capability)

    declared = re.search(rf"\.entry {kernel.name}\(([^)]*)\)", kernel.ptx)[1].split(",")
    kinds = "".join({".u64": "P", ".u32": "i"}[line.split()[1]] for line in declared)
    assert kinds == parameters.replace(" ", "")  # pointers in, int32 scalars, pointers out
    assert re.search(r"\.reqntid (\d+)", kernel.ptx)[1] == str(kernel.threads)
    assert kernel.shared_bytes <= SHARED_LIMIT
    assert ".version 8.0" in kernel.ptx
    if isinstance(plugin, ConvPlugin):
        assert ("wgmma.mma_async" if capability == 90 else "mma.sync") in kernel.ptx
        assert re.search(r"cp\.async\.cg\.shared\.global.*0x10", kernel.ptx)  # 16 bytes a load

    source = tmp_path / "plugin.ptx"
    source.write_text(kernel.ptx)
    chip = "sm_90a" if capability == 90 else f"sm_{capability}"
    command = [
        triton.knobs.nvidia.ptxas.path,
        "-v",
        f"-arch={chip}",
        source,
        "-o",
        tmp_path / "bin",
    ]
    assembled = subprocess.run(command, capture_output=True, text=True, check=False)
    assert assembled.returncode == 0, assembled.stderr
    assert " 0 bytes spill stores" in assembled.stderr


def test_a_gpu_too_old_for_the_plugins_is_told_what_to_do():
    with pytest.raises(SetupError, match="not sm_75: export without --plugins"):
        compile_plugin(SpanPoolPlugin(16), 75)
