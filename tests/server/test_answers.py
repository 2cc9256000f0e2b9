"""Served, in-process, alone and batched results agree."""

import json

import pytest

import utterly
from tests.bundles import random_calls
from tests.server.stock import result_of, tensors_of
from tests.server.support import assert_same_results, assert_same_routes, verify
from tests.servers import export_repository, http, metric, running_server
from tests.ticket_bundles import random_tickets
from utterly_client import Client
from utterly_runtime.calls.packing import CPU_LIMITS


def assert_same_json(served, own):
    assert (served["tokens"], served["labels"]) == (own.tokens, list(own.labels))
    assert served["scores"] == pytest.approx(dict(own.scores), abs=1e-4)
    for theirs, ours in zip(served["utterances"], own.utterances, strict=True):
        assert theirs["scores"] == pytest.approx(dict(ours.scores), abs=1e-4)


def test_our_client(client, call_model, ticket_model):
    calls, tickets = random_calls([1, 7, 1_500, 2]), random_tickets([5, 2, 1_300, 40, 1])
    assert_same_results(client.analyze(calls), call_model.analyze(calls))
    assert_same_routes(client.route(tickets), ticket_model.route(tickets))


def test_our_client_gets_the_same_evidence(client, call_model, ticket_model):
    def places(spans):
        return {label: [(own.start, own.end) for own in found] for label, found in spans.items()}

    calls, tickets = random_calls([6]), random_tickets([9])
    (served,), (own,) = client.explain(calls), call_model.explain(calls)
    assert any(own.evidence.utterances)
    assert list(map(places, served.evidence.utterances)) == list(
        map(places, own.evidence.utterances)
    )
    (served,), (own,) = client.explain(tickets), ticket_model.explain(tickets)
    assert places(served.evidence) == places(own.evidence)


def test_calls_of_any_lengths_share_a_batch_and_change_nothing(together, call_model):
    calls = random_calls([3, 1, 40, 9, 70, 2, 5, 18])
    answers, runs = together("calls", map(tensors_of, calls))
    assert runs <= 2
    for call, answer in zip(calls, answers, strict=True):
        assert_same_json(result_of(answer), call_model.analyze([call])[0])


def test_live_updates_of_many_calls_share_a_batch(together, stock, call_model):
    calls = random_calls([2, 1, 9, 4, 3, 6, 2, 5])
    states = [
        stock.send("calls_live", state=[""], speaker=["agent"], text=[f"hello {index}"])
        .result()
        .as_numpy("next_state")[0]
        for index in range(len(calls))
    ]
    updates = [{"state": s, **tensors_of(call)} for s, call in zip(states, calls, strict=True)]
    answers, runs = together("calls_live", updates)
    assert runs <= 2
    for index, (call, answer) in enumerate(zip(calls, answers, strict=True)):
        whole = [{"speaker": "agent", "text": f"hello {index}"}, *call.utterances]
        (own,) = call_model.analyze([{"utterances": whole}])
        assert_same_json(result_of(answer), own)


def test_tickets_share_a_batch_and_change_nothing(together, ticket_model):
    tickets = random_tickets([3, 90, 1, 17, 5, 44, 8, 2])
    requests = [{"text": [t.text], "features": [json.dumps(t.features)]} for t in tickets]
    answers, runs = together("tickets", requests)
    assert runs <= 2
    for ticket, answer in zip(tickets, answers, strict=True):
        own = {topic.label: topic.score for topic in ticket_model.route([ticket])[0].topics}
        served = {topic["label"]: topic["score"] for topic in result_of(answer)["topics"]}
        assert served == pytest.approx(own, abs=1e-4)


def test_plain_http(server, call_model):
    (call,) = random_calls([4])
    inputs = [
        {"name": name, "datatype": "BYTES", "shape": [1, 4], "data": data}
        for name, data in tensors_of(call).items()
    ]
    answer = http(server.http, "/v2/models/calls/infer", json.dumps({"inputs": inputs}).encode())
    output, *_ = json.loads(answer)["outputs"]  # programs may take it by its place
    assert (output["name"], output["shape"]) == ("result", [1, 1])
    assert_same_json(json.loads(output["data"][0]), call_model.analyze([call])[0])


def test_metrics_count_tokens_runs_and_stages(server, client):
    def read():
        names = ("tokens_total", "batch_tokens_sum", "batch_tokens_count")
        counts = [metric(server, f"utterly_{name}", model="calls") for name in names]
        return counts + [
            metric(server, "utterly_stage_seconds_total", model="calls", stage=stage)
            for stage in ("read", "network", "write")
        ]

    before = read()
    (result,) = client.analyze(random_calls([1_200]))
    tokens, run_tokens, runs, *stages = (b - a for a, b in zip(before, read(), strict=True))
    assert tokens == result.tokens > 2 * CPU_LIMITS.tokens
    assert tokens < run_tokens <= runs * CPU_LIMITS.tokens < 1.5 * tokens  # windows overlap
    assert min(stages) > 0


def test_int8(tmp_path, call_bundle):
    calls = random_calls([3, 30, 1])
    export_repository(tmp_path, [call_bundle], engine="onnx-int8", threads=1)
    with running_server(tmp_path) as server, Client(server.grpc) as client:
        served = client.analyze(calls)
        assert verify(server, call_bundle) == 0
    assert_same_results(served, utterly.load(call_bundle.path, "onnx-int8").analyze(calls), "int8")
