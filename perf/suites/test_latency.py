"""Text in to labels out, on the engine that `auto` takes here, at each batch size."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest
import torch
from pytest_benchmark.fixture import BenchmarkFixture

from perf.record import quantiles, write_result
from perf.scores import score_error
from perf.synthetic_bundle import synthetic_bundle
from perf.workloads import BATCHES, text_calls
from utterly_models.engines import open_model
from utterly_runtime.bundle import Bundle
from utterly_runtime.calls.kind import CallKind
from utterly_runtime.calls.model import CallModel

_GPU = torch.cuda.is_available()
_LARGEST_ERROR = 0.02  # of a score, against fp32


@pytest.fixture(scope="module")
def bundle(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Bundle:
    if given := request.config.getoption("bundle"):
        return Bundle(given)
    return synthetic_bundle(tmp_path_factory.mktemp("bundle"), graphs=not _GPU)


@pytest.fixture(scope="module")
def model(bundle: Bundle) -> CallModel:
    return open_model(CallKind(bundle))


@pytest.fixture(scope="module")
def exact(bundle: Bundle) -> CallModel:
    return open_model(CallKind(bundle), "torch", device="cpu")


@pytest.fixture(scope="module")
def rows() -> Iterator[dict[str, Any]]:
    found: dict[str, Any] = {}
    yield found
    if found:
        write_result(f"latency_{'gpu' if _GPU else 'cpu'}", found)


@pytest.mark.benchmark(group="text in, labels out", min_rounds=3, max_time=0.5 if _GPU else 3)
@pytest.mark.parametrize("workload", BATCHES)
def test_latency(
    benchmark: BenchmarkFixture,
    model: CallModel,
    exact: CallModel,
    rows: dict[str, Any],
    workload: str,
) -> None:
    lengths = BATCHES[workload]
    calls, shortest = text_calls(lengths), int(np.argmin(lengths))
    if _GPU:
        model.analyze(calls)  # captures the graph, which pytest-benchmark would take for a round

    results = benchmark(model.analyze, calls)

    assert benchmark.stats is not None
    row: dict[str, Any] = quantiles([1e3 * seconds for seconds in benchmark.stats.stats.data])
    error = score_error(results[shortest], exact.analyze([calls[shortest]])[0])
    rows[workload] = row | {
        "calls_per_s": 1e3 * len(calls) / row["p50_ms"],
        "tokens_per_s": 1e3 * sum(result.tokens for result in results) / row["p50_ms"],
        "precision": model.engine.precision,
        "score_error": error,
    }
    assert error < _LARGEST_ERROR
