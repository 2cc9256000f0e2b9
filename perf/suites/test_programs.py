"""The benchmarks that are programs: their rivals take turns, or they need processes of their own.

pytest-benchmark's time is the whole program's. Its `extra_info` holds the program's figures.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from pytest_benchmark.fixture import BenchmarkFixture

from perf.record import RESULTS

pytestmark = pytest.mark.benchmark(group="whole programs")

# By the result that each writes.
ON_THE_CPU = {
    "batch": "perf.batch",
    "cpu_calls_small": "perf.cpu_calls",
    "cpu_memory_small": "perf.cpu_memory",
    "cpu_tickets": "perf.cpu_tickets",
    "peers_cpu": "perf.against_peers --device cpu",
    "tables": "perf.tables",
}
SERVED = {
    "live_cost_small": "perf.live.cost",
    "server_faults": "perf.faults",
    "server_isolation": "perf.server.isolation",
    "server_neighbours": "perf.server.neighbours",
    "server_calls_small": "perf.server.calls",
    "server_live_small": "perf.server.live",
}
ON_A_GPU = {
    "gpu_kernels": "perf.gpu kernels",
    "gpu_inference": "perf.gpu inference",
    "gpu_training": "perf.gpu training",
    "gpu_text_to_labels": "perf.gpu.text_to_labels",
    "peers_gpu": "perf.against_peers --device cuda",
}

_NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}  # or `auto` would take it
_REAL_CALLS = os.environ.get("UTTERLY_CALLS", "")
_needs_server = pytest.mark.skipif(
    not (shutil.which("tritonserver") or find_spec("pytriton")),
    reason="Triton Server is not installed: it comes with the 'server' extra",
)


@pytest.mark.parametrize("result", ON_THE_CPU)
def test_on_the_cpu(benchmark: BenchmarkFixture, result: str) -> None:
    _run(benchmark, ON_THE_CPU[result], result, _NO_GPU)


@_needs_server
@pytest.mark.parametrize("result", SERVED)
def test_served(benchmark: BenchmarkFixture, result: str) -> None:
    _run(benchmark, SERVED[result], result, _NO_GPU)


@_needs_server
@pytest.mark.skipif(not _REAL_CALLS, reason="UTTERLY_CALLS does not name a file of real calls")
def test_the_front(benchmark: BenchmarkFixture) -> None:
    calls = shlex.quote(str(Path(_REAL_CALLS).resolve()))
    _run(benchmark, f"perf.server.front {calls}", "server_front", _NO_GPU)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("result", ON_A_GPU)
def test_on_a_gpu(benchmark: BenchmarkFixture, result: str) -> None:
    _run(benchmark, ON_A_GPU[result], result, {})


def _run(benchmark: BenchmarkFixture, program: str, result: str, settings: dict[str, str]) -> None:
    file = RESULTS.resolve() / f"{result}.json"
    before = file.stat().st_mtime_ns if file.exists() else None

    def run() -> int:
        environment = {**os.environ, **settings, "UTTERLY_RESULTS": str(file.parent)}
        command = [sys.executable, "-m", *shlex.split(program)]
        return subprocess.call(command, cwd=Path(__file__).parents[2], env=environment)

    assert benchmark.pedantic(run) == 0  # type: ignore[no-untyped-call]
    assert file.stat().st_mtime_ns != before, f"{program} did not write {file.name}"
    benchmark.extra_info.update(json.loads(file.read_bytes())["results"])
