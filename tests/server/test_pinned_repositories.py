"""Repositories that users have exported must keep serving. Never write these again: add another.

`named` has ensembles, the gate and a candidate. In the others, callers reach the fronts directly,
the call networks end at the pooling, and the configs have no binary outputs.
"""

import json
import shutil
from pathlib import Path

import pytest

import utterly
from perf.faults.malformed import send_malformed
from tests.bundles import random_calls
from tests.clients.node import SAID, needs_node, run_example
from tests.runtime.live.checks import assert_scored_as
from tests.server.stock import Stock, result_of, tensors_of
from tests.server.support import assert_same_results, replace_native_backends, verify
from tests.servers import export_repository, running_server, wait_until
from utterly_client import Client
from utterly_export.plans.check import PEAK_TOLERANCE, check_network
from utterly_runtime.bundle import Bundle
from utterly_runtime.engines.onnx_session import open_session
from utterly_runtime.kinds import kind_of
from utterly_runtime.serving.layout import GRAPH, networks

PINNED = Path(__file__).parents[1] / "pinned"
CALLS, TICKETS = Bundle(PINNED / "calls-format-2"), Bundle(PINNED / "tickets-format-1")
CALLS_3, TICKETS_3 = Bundle(PINNED / "calls-format-3"), Bundle(PINNED / "tickets-format-3")


def copy_of(name, tmp_path):
    return shutil.copytree(PINNED / "repositories" / name, tmp_path / name)


def assert_pinned_scores(client, tolerance, bundle=CALLS):
    cases = list(map(json.loads, bundle.path.with_suffix(".jsonl").read_text().splitlines()))
    for case, now in zip(cases, client.analyze(case["call"] for case in cases), strict=True):
        pinned = case["result"]
        for old, new in zip((pinned, *pinned["utterances"]), (now, *now.utterances), strict=True):
            assert dict(new.scores) == pytest.approx(old["scores"], abs=tolerance)
            assert list(new.labels) == old["labels"]


@pytest.mark.parametrize(("name", "tolerance"), [("onnx", 1e-5), ("tensorrt-plugins", 5e-3)])
def test_a_native_back_ends_repository_serves_unchanged(tmp_path, name, tolerance):
    replace_native_backends(repository := copy_of(name, tmp_path))
    with running_server(repository) as server, Client(server.grpc) as client:
        assert_pinned_scores(client, tolerance)
        assert verify(server, CALLS) == 0


def test_its_graph_passes_the_check_of_a_new_plan():
    (network,) = networks(PINNED / "repositories" / "tensorrt-plugins")
    run, graph = open_session(network.path / GRAPH, 1), network.deployment.graph
    assert check_network(run, kind_of(network.bundle), graph) < PEAK_TOLERANCE / 10


def test_the_python_back_ends_repository_serves_unchanged_and_takes_a_new_version(
    tmp_path, next_call_bundle
):
    repository, calls = copy_of("python", tmp_path), random_calls([2, 900])
    new = utterly.load(next_call_bundle.path, "onnx").analyze(calls)
    with running_server(repository) as server, Client(server.grpc) as client:
        assert_pinned_scores(client, 1e-5)
        assert verify(server, CALLS, TICKETS) == 0

        export_repository(repository, [next_call_bundle], drop_labels=True)
        expected = pytest.approx(dict(new[0].scores), abs=1e-4)
        wait_until(lambda: dict(client.analyze(calls[:1])[0].scores) == expected)
        with Client(server.grpc) as fresh:
            for own in (client, fresh):
                assert_same_results(own.analyze(calls), new)
            assert send_malformed(server.grpc, ["calls"])[1:] == (0, 0)
            utterly.rollback(repository)
            wait_until(lambda: fresh.analyze(calls[:1])[0].model == CALLS.id)
            assert_pinned_scores(fresh, 1e-5)
            assert fresh.models() == utterly.models(repository)


def test_named_models_and_a_candidate_serve_unchanged(tmp_path):
    repository = copy_of("named", tmp_path)
    with running_server(repository) as server:
        for version, bundle in enumerate([CALLS, CALLS_3], 1):
            with Client(server.grpc, model="support", version=version) as client:
                assert_pinned_scores(client, 1e-5, bundle)
        assert verify(server, CALLS_3, flags=["--name=support"]) == 0
        assert verify(server, TICKETS_3, flags=["--name=mail"]) == 0
        with Stock(server.grpc) as stock:
            answer = stock.send(
                "support", parameters={"version": 2}, **tensors_of(*random_calls([2]))
            )
            assert result_of(answer)["model"] == CALLS_3.id
        with Client(server.grpc) as client:
            mail, support = client.models()
    assert [mail, support] == utterly.models(repository)
    assert [(own.role, own.share) for own in support.versions] == [
        ("live", 0.75),
        ("candidate", 0.25),
    ]
    assert utterly.promote(repository).live.model == CALLS_3.id
    assert utterly.rollback(repository).live.model == CALLS.id


@needs_node
def test_the_node_client_is_served_by_it_too(tmp_path):
    with running_server(copy_of("python", tmp_path)) as server:
        whole, steps, _ = run_example(server.grpc)
    model = utterly.load(CALLS.path, "onnx")
    assert_scored_as(whole, model, SAID)
    assert_scored_as(steps[-1], model, SAID)
