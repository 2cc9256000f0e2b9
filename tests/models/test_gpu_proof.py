"""The self-check's choices, refusals and cache, on the rehearsed GPU.

Most use the ticket engine, which has both families of paths and only one kernel to interpret.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests import call_batches
from tests.conftest import HAS_GPU
from tests.gpu_rehearsal import RehearsedGpu, rehearse
from tests.ticket_arrays import random_batch, random_ticket_weights
from utterly_kernels.attention import kernels
from utterly_models.calls import engine as calls
from utterly_models.calls.gpu import kernel_path
from utterly_models.calls.gpu.cudnn_path import CudnnPath
from utterly_models.gpu import cache, proof
from utterly_models.tickets.candidates import TicketCandidates
from utterly_models.tickets.engine import TorchEngine
from utterly_models.tickets.network import TicketNetwork
from utterly_runtime.calls.architecture import Architecture as CallArchitecture
from utterly_runtime.errors import SetupError
from utterly_runtime.tickets.architecture import Architecture

pytestmark = pytest.mark.skipif(HAS_GPU, reason="needs Triton's interpreter")

TICKETS = Architecture(12, 2, 3, 5, lstm=8)
CALLS = CallArchitecture(50, 12, (2, 3), (8,), (2,))
ATTEND = kernels.attend


@pytest.fixture(autouse=True)
def rehearsal(monkeypatch, tmp_path):
    rehearse(monkeypatch, tmp_path / "cache")


@pytest.fixture
def tried(monkeypatch):
    """The families whose trials have run."""
    families, trials = [], TicketCandidates.trials

    def noted(candidates, family):
        families.append(family)
        return trials(candidates, family)

    monkeypatch.setattr(TicketCandidates, "trials", noted)
    return families


def load(name="torch", architecture=TICKETS):
    return TorchEngine(architecture, random_ticket_weights(architecture), "cpu", name)


def uses_the_kernel(engine):
    """It must also be right."""
    batch, launches = random_batch(TICKETS, [9, 1, 4]), []
    with pytest.MonkeyPatch.context() as patch:
        attend = kernels.attend
        patch.setattr(kernels, "attend", lambda *args: launches.append(1) or attend(*args))
        (output,) = engine.run_all([batch])
    network = TicketNetwork.from_weights(TICKETS, random_ticket_weights(TICKETS))
    for actual, exact in zip(
        output, network(*map(torch.tensor, vars(batch).values())), strict=True
    ):
        np.testing.assert_allclose(actual, exact.detach(), atol=1e-2)
    return bool(launches)


def one_percent_off(*args):
    pooled, weights = ATTEND(*args)
    return pooled * 1.01, weights


def one_nan(*args):
    pooled, weights = ATTEND(*args)
    pooled[-1, -1] = torch.nan
    return pooled, weights


def uncompilable(*args):
    raise RuntimeError("ptxas failed:\nout of registers")


def test_the_fastest_right_path_is_taken_without_a_word(monkeypatch, tmp_path, caplog):
    assert uses_the_kernel(load())
    assert not uses_the_kernel(load("cudnn"))
    times = iter(range(1, 9))
    monkeypatch.setattr(RehearsedGpu, "milliseconds", lambda *args: next(times))
    monkeypatch.setenv("UTTERLY_CACHE", str(tmp_path / "another"))
    assert not uses_the_kernel(load())
    assert uses_the_kernel(load("triton"))
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("attend", "cause"),
    [(one_percent_off, "the limit is 3e-03"), (one_nan, "error of inf"), (uncompilable, "ptxas")],
)
def test_a_wrong_path_is_left_with_a_warning_or_refused_by_name(
    monkeypatch, caplog, tried, attend, cause
):
    monkeypatch.setattr(kernels, "attend", attend)
    assert [uses_the_kernel(load()) for _ in range(2)] == [False, False]
    first, from_the_cache = caplog.messages
    assert first == from_the_cache
    assert cause in first
    assert "Using cudnn" in first
    assert "\n" not in first
    with pytest.raises(SetupError, match=f"the triton engine has no right path.*{cause}"):
        load("triton")
    assert tried == ["cudnn", "triton"]


def test_a_wrong_tile_or_kernel_costs_only_the_paths_that_need_it(monkeypatch, caplog):
    convolve = kernel_path.convolve

    def one_value_off_in_large_tiles(*args, tile, **options):
        y = convolve(*args, tile=tile, **options)
        y[7, 3] += 0.1 * (tile.rows > 64)
        return y

    monkeypatch.setattr(kernel_path, "convolve", one_value_off_in_large_tiles)
    monkeypatch.setattr(kernel_path, "convolve_stream", lambda *args, **options: uncompilable())
    network = call_batches.random_network(CALLS)
    weights, batch = network.folded_weights(), call_batches.random_batch(network, [30, 9], 7)
    call_batches.assert_right(network, batch, calls.TorchEngine(CALLS, weights, "cpu")(batch))
    (warning,) = caplog.messages
    assert "Using triton_packed_pooled" in warning

    found = proof.prove(calls.TorchEngine.candidates(CALLS, weights, RehearsedGpu()))
    tiles = {t.tile[:3]: t.right for t in found.trials if t.part == "layer 0 conv2: conv 8>8"}
    assert tiles == {"64x": True, "128": False}
    right = [t.path for t in found.trials if t.part == "whole network" and t.right]
    assert right == ["cudnn", "triton_packed", "triton_packed_pooled"]


def test_a_path_that_leaks_across_calls_is_refused(monkeypatch):
    monkeypatch.setattr(CudnnPath, "gap", 1)
    weights = call_batches.random_network(CALLS).folded_weights()
    with pytest.raises(SetupError, match="cudnn, whole network: an error of"):
        calls.TorchEngine(CALLS, weights, "cpu", "cudnn")


def test_a_gpu_without_our_kernels_takes_cudnn(monkeypatch, caplog):
    monkeypatch.setattr(proof, "obstacle", lambda like: "it is too old")
    assert not uses_the_kernel(load())
    assert caplog.messages == []
    with pytest.raises(SetupError, match=r"the triton engine cannot run .*: it is too old"):
        load("triton")


def test_after_a_crash_the_next_process_leaves_the_family_out(monkeypatch, caplog):
    def crash(*args):
        monkeypatch.setattr(RehearsedGpu, "lost", True)
        raise RuntimeError("an illegal memory access")

    monkeypatch.setattr(kernels, "attend", crash)
    with pytest.raises(SetupError, match="start again"):
        load()
    monkeypatch.setattr(RehearsedGpu, "lost", False)
    assert not uses_the_kernel(load())
    assert "illegal memory access" in caplog.text


@pytest.mark.parametrize(
    "fault", [OSError("No space left on device"), RuntimeError("CUBLAS_STATUS_ALLOC_FAILED")]
)
def test_a_fault_of_the_machine_is_not_held_against_a_path(monkeypatch, fault):
    def fail(*args):
        raise fault

    with monkeypatch.context() as patch:
        patch.setattr(kernels, "attend", fail)
        assert not uses_the_kernel(load())
    assert uses_the_kernel(load())


def test_a_lack_of_memory_is_not_held_against_a_path(monkeypatch):
    def full(*args):
        raise torch.OutOfMemoryError

    with monkeypatch.context() as patch:
        patch.setattr(kernels, "attend", full)
        with pytest.raises(SetupError, match="too little free memory"):
            load()
    assert uses_the_kernel(load())


def test_a_cached_path_that_no_longer_runs_is_tried_again(monkeypatch, caplog):
    load()
    monkeypatch.setattr(kernels, "attend", uncompilable)
    assert not uses_the_kernel(load())
    assert "Using cudnn" in caplog.messages[-1]


def test_the_cache_is_keyed_by_the_shapes_the_gpu_and_the_software(monkeypatch, tried):
    load("cudnn"), load("cudnn")
    assert len(tried) == 1
    load("cudnn", replace(TICKETS, lstm=4))
    monkeypatch.setattr(RehearsedGpu, "description", "a later driver")
    load("cudnn")
    edited = cache._software() | {"source": "edited"}
    monkeypatch.setattr(cache, "_software", lambda: edited)
    load("cudnn")
    assert len(tried) == 4


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:100],
        lambda text: "[]",
        lambda text: text.replace('"path": "cudnn"', '"path": "triton"'),
    ],
)
def test_a_damaged_cache_is_made_again(tmp_path, tried, damage):
    load("cudnn")
    (file,) = tmp_path.rglob("*.json")
    file.write_text(damage(file.read_text()))
    assert not uses_the_kernel(load("cudnn"))
    load("cudnn")
    assert len(tried) == 2


def test_an_unwritable_cache_does_not_stop_a_load(tmp_path, caplog):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert uses_the_kernel(load())
    assert "cannot be cached" in caplog.text


def test_loads_at_the_same_time_run_the_trials_once(monkeypatch, tried):
    together, lock = threading.Barrier(3, timeout=60), proof.sole_use_of_the_gpu

    def once_all_have_missed_the_cache():
        together.wait()
        return lock()

    monkeypatch.setattr(proof, "sole_use_of_the_gpu", once_all_have_missed_the_cache)
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(load, ["cudnn"] * 3))
    assert tried == ["cudnn"]
