"""Building plans. TensorRT-RTX builds with no GPU, but only a GPU can load or run what it built."""

import sys
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from itertools import product
from types import SimpleNamespace

import pytest

from tests.bundles import random_call_bundle, random_call_weights
from tests.conftest import HAS_GPU
from tests.engines import heads_of
from tests.export.references import within_profile
from tests.servers import export_repository
from tests.ticket_bundles import random_ticket_bundle
from utterly.cli import main
from utterly_export.calls.graph import call_graph
from utterly_export.calls.heads import with_heads
from utterly_export.graphs import served_graph
from utterly_export.plans import can_build, gpu, target
from utterly_export.plans.builder import PlanBuilder
from utterly_export.plans.check import PEAK_TOLERANCE, check_network
from utterly_export.repository.configs import read_config
from utterly_runtime.calls.architecture import PRESETS
from utterly_runtime.calls.graph import GapEncoder
from utterly_runtime.calls.graph_heads import GraphHeads
from utterly_runtime.calls.packing import CPU_LIMITS, GPU_LIMITS
from utterly_runtime.engines.interface import BatchLimits
from utterly_runtime.errors import SetupError
from utterly_runtime.kinds import kind_of
from utterly_runtime.serving.layout import GRAPH, PLAN, Graph, networks

pytestmark = pytest.mark.filterwarnings("ignore:.*Timing cache operations are no-ops")

CONFIG_TYPES = {"INT32": "TYPE_INT32", "FLOAT": "TYPE_FP32", "HALF": "TYPE_FP16"}


@pytest.fixture(scope="module")
def trt():
    return pytest.importorskip("tensorrt_rtx", reason="tensorrt-rtx comes with the 'dev' extra")


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    return [random_call_bundle(folder / "calls"), random_ticket_bundle(folder / "tickets")]


@pytest.fixture
def export(bundles, tmp_path, monkeypatch):
    """Writes a TensorRT repository with no plans, whatever this machine has."""
    monkeypatch.setattr("utterly_export.plans.can_build", lambda: False)
    return lambda **options: export_repository(
        tmp_path / "repository", bundles, backend="tensorrt", **options
    )


def builder_for_sm89(trt, graph, tensors):
    builder = PlanBuilder(trt, graph, tensors)
    builder.config.num_compute_capabilities = 1
    builder.config.set_compute_capability(trt.ComputeCapability.SM89, 0)
    return builder


@pytest.mark.parametrize("plugins", [False, True], ids=["standard", "plugins' bodies"])
def test_each_network_builds_with_the_tensors_of_its_config(trt, export, tmp_path, plugins):
    found = networks(export(plugins=plugins))
    assert [network.deployment.kind for network in found] == ["calls", "tickets"]
    for version in found:
        tensors = kind_of(version.bundle).graph_binding(version.deployment.graph).signature
        builder = builder_for_sm89(trt, (version.path / GRAPH).read_bytes(), tensors)
        assert builder.build(tmp_path / "timings")
        config, network = read_config(version.path.parent), builder.network
        for declared, built in (
            (config.input, map(network.get_input, range(network.num_inputs))),
            (config.output, map(network.get_output, range(network.num_outputs))),
        ):
            type_name = (
                declared[0].DESCRIPTOR.fields_by_name["data_type"].enum_type.values_by_number
            )
            assert {t.name: (CONFIG_TYPES[t.dtype.name], tuple(t.shape)) for t in built} == {
                t.name: (type_name[t.data_type].name, tuple(t.dims)) for t in declared
            }


def test_the_full_small_network_builds(trt, tmp_path):
    small = PRESETS["small"]
    weights = random_call_weights(small)
    binding = GraphHeads(GapEncoder(small, GPU_LIMITS), heads_of(small, weights))
    graph = with_heads(call_graph(small, weights, "fp16"), binding)
    builder = builder_for_sm89(trt, graph, binding.signature)
    in_fp16 = 2 * sum(weight.size for weight in weights.values())
    assert 0.99 * in_fp16 < len(builder.build(tmp_path / "timings")) < 1.2 * in_fp16


def test_a_bundles_winograd_graph_builds_too(trt, tmp_path):
    winograd = replace(PRESETS["small"], vocabulary=300, filters=(48, 192), dilations=(1, 2))
    graph = call_graph(winograd, random_call_weights(winograd), "fp32")
    assert builder_for_sm89(trt, graph, GapEncoder(winograd, CPU_LIMITS).signature).build(
        tmp_path / "timings"
    )


def test_a_damaged_graph_is_refused_in_one_line(trt):
    with pytest.raises(SetupError, match=r"^TensorRT cannot read the graph: [^\n]+$"):
        PlanBuilder(trt, b"not a graph", GapEncoder(PRESETS["tiny"], GPU_LIMITS).signature)


@pytest.mark.parametrize("plugins", [False, True])
@pytest.mark.parametrize("kind", [0, 1], ids=["calls", "tickets"])
def test_the_check_passes_fp16_across_the_profile_and_fails_a_wrong_network(bundles, kind, plugins):
    kind, graph = kind_of(bundles[kind]), Graph("fp16", BatchLimits(1_000, 12), plugins, heads=True)
    run = within_profile(served_graph(kind, graph), kind.graph_binding(graph).signature)
    assert 0 < check_network(run, kind, graph) < PEAK_TOLERANCE / 10

    for factor, name in product((1.015, float("nan")), kind.graph_binding(graph).output_names):

        def wrong(inputs, factor=factor, name=name):
            outputs = run(inputs)
            return outputs | {name: factor * outputs[name]}

        with pytest.raises(SetupError, match="differ from the bundle's"):
            check_network(wrong, kind, graph)


@pytest.fixture
def gpu_stand_in(trt, monkeypatch):
    """TensorRT-RTX builds, and ONNX Runtime runs a plan's graph, with outputs times `gain`."""
    state = SimpleNamespace(gain=1, graphs={}, builds=0)

    def builder(trt, graph, tensors):
        def build(timing_cache):
            plan = builder_for_sm89(trt, graph, tensors).build(timing_cache)
            state.graphs[plan] = graph, tensors
            state.builds += 1
            return plan

        return SimpleNamespace(build=build)

    @contextmanager
    def running(trt, plan):
        run = within_profile(*state.graphs[plan])
        yield lambda inputs: {name: state.gain * array for name, array in run(inputs).items()}

    monkeypatch.setitem(sys.modules, "tensorrt", trt)
    monkeypatch.setattr(target, "_OLDEST_TENSORRT", 1)
    monkeypatch.setattr(target, "first_gpu", lambda: gpu.Gpu("NVIDIA L4", 89))
    monkeypatch.setattr(target, "PlanBuilder", builder)
    monkeypatch.setattr(target, "running", running)
    return state


def test_build_plans_places_only_a_plan_that_passes_and_builds_it_once(
    export, gpu_stand_in, capsys
):
    repository = export(batch_tokens=1_024)
    plans = [network.path / PLAN for network in networks(repository)]

    gpu_stand_in.gain = 1.05
    assert main(["build-plans", str(repository)]) == 1
    assert "got no new plan: the plan's features" in capsys.readouterr().err
    assert not any(plan.exists() for plan in plans)

    gpu_stand_in.gain, gpu_stand_in.builds = 1, 0
    for report in ("its plan is in place", "its plan is up to date"):
        assert main(["build-plans", str(repository)]) == 0
        assert capsys.readouterr().out.count(report) == 2
    assert gpu_stand_in.builds == 2
    assert all(plan.stat().st_size for plan in plans)
    assert len(list(repository.glob("tensorrt-*-on-nvidia-l4.cache"))) == 1


def test_plugins_are_never_swapped_for_their_bodies_in_silence(export, gpu_stand_in, capsys):
    assert main(["build-plans", str(export(plugins=True))]) == 1
    assert "has no ahead-of-time plugins: export without --plugins" in capsys.readouterr().err


def test_build_plans_says_what_is_missing(export, tmp_path, monkeypatch, capsys):
    assert main(["build-plans", str(tmp_path)]) == 1
    assert "holds no TensorRT network" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    assert not can_build()
    assert main(["build-plans", str(export())]) == 1
    assert "needs the serving release's TensorRT" in capsys.readouterr().err


@pytest.mark.parametrize("module", ["polygraphy", "cuda.bindings"])
def test_a_missing_library_names_its_extra(gpu_stand_in, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(SetupError, match=f"needs {module}, which comes with the 'tensorrt' extra"):
        target.Target()


def test_the_gpu_is_read_from_the_drivers_answers(monkeypatch):
    driver = pytest.importorskip("cuda.bindings.driver", reason="needs the 'tensorrt' extra")
    good, kinds = driver.CUresult.CUDA_SUCCESS, driver.CUdevice_attribute
    capability = {
        kinds.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: 8,
        kinds.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: 9,
    }
    for name, answer in {
        "cuInit": lambda flags: (good,),
        "cuDeviceGet": lambda index: (good, driver.CUdevice(index)),
        "cuDeviceGetName": lambda length, device: (good, b"NVIDIA L4\0".ljust(length)),
        "cuDeviceGetAttribute": lambda kind, device: (good, capability[kind]),
    }.items():
        monkeypatch.setattr(driver, name, answer)
    monkeypatch.setattr(gpu, "has_cuda_driver", lambda: True)
    monkeypatch.setattr("polygraphy.cuda.wrapper", lambda: None)
    assert gpu.first_gpu() == ("NVIDIA L4", 89)

    monkeypatch.setattr(driver, "cuInit", lambda flags: (driver.CUresult.CUDA_ERROR_NO_DEVICE,))
    with pytest.raises(SetupError, match="gave CUDA_ERROR_NO_DEVICE"):
        gpu.first_gpu()
    monkeypatch.setattr(gpu, "has_cuda_driver", lambda: False)
    with pytest.raises(SetupError, match="no NVIDIA driver"):
        gpu.first_gpu()


@pytest.mark.tensorrt
@pytest.mark.skipif(
    not (HAS_GPU and find_spec("tensorrt")), reason="needs standard TensorRT and a GPU"
)
@pytest.mark.parametrize("plugins", [False, True])
def test_standard_tensorrt_builds_plans_that_match_their_bundles(export, plugins):
    repository = export(plugins=plugins)
    assert main(["build-plans", str(repository)]) == 0
    assert [target.Target().has_good_plan(n) for n in networks(repository)] == [True, True]
