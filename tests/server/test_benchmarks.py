"""The server benchmarks count what they should. No time is asserted."""

import json
import shutil
import socket
from pathlib import Path

import numpy as np
import pytest

from perf import record
from perf.server import calls, front, live
from perf.server.analyzer_inputs import write_inputs
from perf.server.connection import connect
from perf.server.open_loop import arrivals, offer
from perf.server.served import Setup
from perf.workloads import call_lengths, text_calls
from tests.bundles import random_calls
from tests.server.stock import result_of
from tests.servers import certificates, metric, require_server, running_server
from tests.ticket_bundles import random_tickets
from utterly.server import ServerTls
from utterly_runtime.calls.records import as_calls
from utterly_runtime.errors import InputError
from utterly_runtime.wire import Request

PINNED = Path(__file__).parents[1] / "pinned"


@pytest.fixture
def setup(server, call_model):
    with connect(server.grpc, "calls", metrics=server.metrics) as connection:
        yield Setup(connection, call_model, {})


@pytest.fixture(autouse=True)
def results_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(record, "RESULTS", tmp_path / "results")
    monkeypatch.delenv("UTTERLY_TOKEN", raising=False)
    return tmp_path / "results"


def run(benchmark, *flags):
    """Its shortest run."""
    work = {calls: "--calls 2 --rounds 1", live: "--updates 10 --live-calls 900"}[benchmark]
    benchmark.main([*work.split(), *map(str, flags)])


def test_arrivals_are_poisson_at_the_rate_asked_for():
    gaps = np.diff(arrivals(rate=50, count=20_000))
    assert gaps.mean() == pytest.approx(1 / 50, rel=0.01)
    assert gaps.std() == pytest.approx(1 / 50, rel=0.05)


def test_a_failed_request_is_never_counted_as_answered(server):
    bad = Request({"speaker": [b"agent"], "text": [b"\xff"]})
    with pytest.raises(InputError, match="UTF-8"), connect(server.grpc, "calls") as connection:
        offer(connection.send, [connection.serialized(bad)], rate=1_000, count=3)


def test_the_calls_benchmark_sends_every_call_and_finds_every_stage(server, setup):
    before = metric(server, "nv_inference_request_success", model="calls_front")
    results = calls.measure(setup, random_calls([3, 20, 8]), rounds=1)
    sent = metric(server, "nv_inference_request_success", model="calls_front") - before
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
    server, monkeypatch, p99_ms, sustained, tried
):
    monkeypatch.setattr(live, "P99_MS", p99_ms)
    with connect(server.grpc, "calls_live", metrics=server.metrics) as connection:
        results = live.measure(connection, updates=20, live_calls=[500, 900])
    assert (results["sustained_live_calls"], len(results["steps"])) == (sustained, tried)


def test_a_run_on_its_own_server_is_compared_with_in_process_and_kept(call_bundle, results_folder):
    require_server()
    run(calls, "--model", call_bundle.path, "--engine", "onnx", "--threads", 1)
    results = json.loads((results_folder / "server_calls_small.json").read_text())["results"]
    assert results["paths"][calls.IN_PROCESS]["share_of_in_process"] == 1
    assert results["score_error"] < 1e-4


def test_a_deployment_is_measured_by_itself_and_kept_out_of_the_results(
    server, call_model, tmp_path, results_folder, capsys
):
    flags = ["--url", server.grpc, "--metrics-url", server.metrics, "--output", tmp_path / "out"]
    run(calls, *flags)
    results = json.loads((tmp_path / "out").read_text())
    assert (results["url"], results["model_version"]) == (server.grpc, "1")
    assert {name: list(figures) for name, figures in results["paths"].items()} == {
        calls.OPEN_LOOP: ["calls_per_s"],
        calls.CLIENT: ["calls_per_s"],
    }
    assert "score_error" not in results
    own = call_model.analyze(text_calls(call_lengths(2)))
    assert results["mean_tokens"] == np.mean([result.tokens for result in own])
    assert min(results["stages_saturated"].values()) > 0

    run(live, *flags)
    (step,) = json.loads((tmp_path / "out").read_text())["steps"]
    assert step["stages"]["network_ms"] > 0
    assert "process" not in capsys.readouterr().out
    assert not results_folder.exists()


def test_a_deployment_with_tls_a_token_and_no_binary_outputs(server, tmp_path, monkeypatch, capsys):
    pem = certificates(tmp_path)
    repository = shutil.copytree(PINNED / "repositories" / "python", tmp_path / "models")
    with running_server(repository, tls=ServerTls(pem.server, pem.server_key), token="word") as own:
        flags = ["--url", own.grpc, "--tls-ca", pem.ca]
        with pytest.raises(SystemExit, match="the token is missing or wrong"):
            run(calls, *flags)
        monkeypatch.setenv("UTTERLY_TOKEN", "word")
        run(live, *flags)
        run(calls, *flags, "--metrics-url", server.metrics)  # those of another server
    printed = capsys.readouterr()
    assert "900 live calls" in printed.out
    assert calls.OPEN_LOOP in printed.out
    assert "network_ms" not in printed.out
    assert "counted 0 requests" in printed.err


def test_a_wrong_address_ends_the_run_in_one_line_before_any_load(server):
    before = metric(server, "nv_inference_request_success", model="calls_front")
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        closed = f"127.0.0.1:{held.getsockname()[1]}"
        for *flags, cause in [
            (closed, "connection refused"),
            (f"http://{server.grpc}", "HOST:PORT"),
            (server.grpc, "--metrics-url", closed, "cannot read metrics"),
            (server.grpc, "--metrics-url", server.http, "cannot read metrics"),
            (server.grpc, "--metrics-url", server.grpc, "cannot read metrics"),
            (server.grpc, "--metrics-url", f"http://{server.metrics}/metrics", "HOST:PORT"),
        ]:
            with pytest.raises(SystemExit, match=cause):
                run(calls, "--url", *flags)
    assert metric(server, "nv_inference_request_success", model="calls_front") == before


def test_flags_that_a_run_would_ignore_are_refused(server, tmp_path, capsys):
    for *flags, cause in [
        ("--url", server.grpc, "--engine", "onnx", "--engine does not go with --url"),
        ("--url", server.grpc, "--model", tmp_path, "--model does not go with --url"),
        ("--url", server.grpc, "--output", tmp_path / "no" / "file", "a folder that exists"),
        ("--metrics-url", server.metrics, "--metrics-url needs --url"),
    ]:
        with pytest.raises(SystemExit):
            run(live, *flags)
        assert cause in capsys.readouterr().err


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
