"""The server benchmarks count what they should. No time is asserted."""

import json

import grpc
import numpy as np
import pytest

from perf.server import calls, front, live
from perf.server.analyzer_inputs import write_inputs
from perf.server.open_loop import arrivals, offer
from perf.server.requests import serialized
from perf.server.served import Setup
from tests.bundles import random_calls
from tests.server.stock import result_of
from tests.servers import metric
from tests.ticket_bundles import random_tickets
from utterly_runtime.calls.records import as_calls
from utterly_runtime.wire import Request


@pytest.fixture
def setup(server, call_model):
    with grpc.insecure_channel(server.grpc) as channel:
        yield Setup(call_model, server, channel, {})


def test_arrivals_are_poisson_at_the_rate_asked_for():
    gaps = np.diff(arrivals(rate=50, count=20_000))
    assert gaps.mean() == pytest.approx(1 / 50, rel=0.01)
    assert gaps.std() == pytest.approx(1 / 50, rel=0.05)


def test_a_failed_request_is_never_counted_as_answered(setup):
    bad = serialized("calls", [Request({"speaker": [b"agent"], "text": [b"\xff"]})])
    with pytest.raises(grpc.RpcError, match="UTF-8"):
        offer(setup.channel, bad, rate=1_000, count=3)


def test_the_calls_benchmark_sends_every_call_and_finds_every_stage(setup):
    before = metric(setup.server, "nv_inference_request_success", model="calls")
    results = calls.measure(setup, random_calls([3, 20, 8]), rounds=1)
    sent = metric(setup.server, "nv_inference_request_success", model="calls") - before
    assert sent == 3 + 3 + 3 + 6  # the check, the open loop, the client and half load
    assert results["score_error"] < 1e-4
    assert results["half_load"]["samples"] == 6
    assert min(results["stages_saturated"].values()) > 0


def test_the_front_benchmark_counts_a_first_round_apart(server, call_bundle, call_model):
    sent = random_calls([3, 20, 8])
    before = metric(server, "utterly_tokens_total", model="calls")
    results = front.measure(server, call_bundle, list(as_calls(sent)), rounds=2)
    assert results["tokens"] == sum(result.tokens for result in call_model.analyze(sent))
    assert metric(server, "utterly_tokens_total", model="calls") - before == 3 * results["tokens"]
    assert min(results["front_ms"], results["first_round_over_tokenizers"]) > 0


@pytest.mark.parametrize(("p99_ms", "sustained", "tried"), [(1e9, 900, 1), (0, 0, 2)])
def test_the_live_benchmark_stops_at_the_first_count_that_passes(
    setup, monkeypatch, p99_ms, sustained, tried
):
    monkeypatch.setattr(live, "P99_MS", p99_ms)
    results = live.measure(setup, updates=20, live_calls=[500, 900])
    assert (results["sustained_live_calls"], len(results["steps"])) == (sustained, tried)


def test_every_request_written_for_perf_analyzer_is_answered(tmp_path, stock, call_model):
    (call,), (ticket,) = random_calls([5]), random_tickets([9])
    last = {}
    for model, file in write_inputs(tmp_path, call_model, [call], [ticket]).items():
        for step in json.loads(file.read_text())["data"]:
            assert all(tensor["shape"] == [len(tensor["content"])] for tensor in step.values())
            contents = {name: tensor["content"] for name, tensor in step.items()}
            last[model] = result_of(stock.send(model, **contents))
    assert last["calls_live"]["scores"] == pytest.approx(last["calls"]["scores"], abs=1e-4)
    assert last["tickets"]["topics"]
