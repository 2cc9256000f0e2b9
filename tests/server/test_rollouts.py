"""Named models side by side, and candidates, on the real server and under load."""

import json
import os
import signal
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest

import utterly
from tests.bundles import random_call_bundle, random_calls
from tests.clients.node import FOLDER, SAID, needs_node
from tests.server.commands import processes_naming
from tests.server.stock import Stock, result_of, tensors_of
from tests.server.support import assert_same_results, verify
from tests.servers import export_repository, metric, running_server, wait_until
from tests.ticket_bundles import random_tickets
from utterly import Client, ServerError
from utterly.cli import main

CALLS = random_calls([4] * 20)
NODE = """
import { Client } from "./utterly.js";
const client = new Client(process.argv[1], { model: "sales", top: 1 });
const said = JSON.parse(process.argv[2]);
console.log(JSON.stringify([await client.analyze(said), await client.live()(said[0])]));
client.close();
"""


@pytest.fixture(scope="module")
def sales_bundle(tmp_path_factory):
    labels = tuple(f"reason {index}" for index in range(2_000))
    return random_call_bundle(tmp_path_factory.mktemp("sales"), seed=2, utterance_labels=labels)


@pytest.fixture(scope="module")
def three(tmp_path_factory, call_bundle, sales_bundle, ticket_bundle):
    repository = tmp_path_factory.mktemp("repository")
    for name, bundle in {
        "support": call_bundle,
        "sales": sales_bundle,
        "mail": ticket_bundle,
    }.items():
        export_repository(repository, [bundle], name=name, engine="onnx", threads=1)
    with running_server(repository) as server:
        yield repository, server


def run(*arguments):
    assert main(list(map(str, arguments))) == 0


def roles(client, name):
    (model,) = (own for own in client.models() if own.name == name)
    return [own.role for own in model.versions if own.role != "earlier"], model.live.version


def talk(live, utterances):
    """Revising the first utterance sends an empty state. Gives the models that answered."""
    models = set()
    for index, said in enumerate(utterances):
        for text in ("uh", said.text):
            live.update(id=index, speaker=said.speaker, text=text)
            models.add(live.result().model)
    return models


@contextmanager
def load_on(server):
    """Whole and live calls to two models, and tickets to a third. Nothing is retried."""
    stop = Event()

    def keep_calling(name, call):
        with Client(server.grpc, model=name, retries=0) as client:
            while not stop.wait(0.05):
                call(client)

    with ThreadPoolExecutor() as pool:
        callers = [
            pool.submit(keep_calling, "support", lambda own: own.analyze(CALLS[:2])),
            pool.submit(keep_calling, "support", lambda own: talk(own.live(), CALLS[0].utterances)),
            pool.submit(keep_calling, "sales", lambda own: own.analyze(CALLS[:1])),
            pool.submit(keep_calling, "mail", lambda own: own.route(random_tickets([5]))),
        ]
        try:
            yield
        finally:
            stop.set()
    for caller in callers:
        caller.result()


def test_each_name_has_its_own_model(three, call_bundle, sales_bundle, ticket_bundle, capsys):
    repository, server = three
    for name, bundle in {
        "support": call_bundle,
        "sales": sales_bundle,
        "mail": ticket_bundle,
    }.items():
        assert verify(server, bundle, flags=["--name", name]) == 0
    with Client(server.grpc, model="mail") as client:
        assert client.route(random_tickets([5]))[0].to_dict()["model"] == ticket_bundle.id
        with pytest.raises(ServerError, match="a model for tickets"):
            client.analyze(CALLS[:1])
    capsys.readouterr()
    run("models", repository, "--json")
    listed = capsys.readouterr().out
    assert [json.loads(line)["name"] for line in listed.splitlines()] == [
        "mail",
        "sales",
        "support",
    ]
    run("models", server.grpc, "--json")
    assert capsys.readouterr().out == listed


def test_an_answer_is_bounded_and_may_have_only_its_top_scores(three, sales_bundle):
    (call,), (longer,) = random_calls([1_300]), random_calls([5_001])
    (own,) = utterly.load(sales_bundle.path, "onnx").analyze([call])
    with Client(three[1].grpc, model="sales") as client, pytest.raises(ValueError, match="top"):
        client.analyze([call])
    with Client(three[1].grpc, model="sales", top=2) as client:
        (served,) = client.analyze([call])
        with pytest.raises(ValueError, match="--max-scores"):
            client.analyze([longer])
    for theirs, ours in zip(served.utterances[::99], own.utterances[::99], strict=True):
        highest = sorted(ours.scores.values(), reverse=True)[:2]
        assert list(theirs.scores.values()) == pytest.approx(highest, abs=1e-4)
        assert [ours.scores[name] for name in theirs.scores] == pytest.approx(highest, abs=1e-4)
    with Stock(three[1].grpc) as stock:
        answer = stock.send("sales", parameters={"top": 1}, **tensors_of(CALLS[0]))
        assert [len(said["scores"]) for said in result_of(answer)["utterances"]] == [1] * 4


@needs_node
def test_the_node_client_chooses_a_model(three, sales_bundle):
    command = ["node", "--input-type=module", "-e", NODE, three[1].grpc, json.dumps(SAID)]
    for result in json.loads(subprocess.check_output(command, cwd=FOLDER, timeout=120)):
        assert (result["model"], len(result["scores"])) == (sales_bundle.id, 1)


def test_a_candidate_takes_its_share_is_promoted_and_is_rolled_back(
    three, call_bundle, next_call_bundle
):
    (repository, server), old, new = three, call_bundle.id, next_call_bundle.id
    expected = {
        own.id: utterly.load(own.path, "onnx").analyze(CALLS)
        for own in (call_bundle, next_call_bundle)
    }

    def live_models(count=1):
        return [talk(client.live(), CALLS[0].utterances[:2]) for _ in range(count)]

    with load_on(server), Client(server.grpc, model="support") as client:
        batch = client.pinned("calls")
        run("export", next_call_bundle.path, "-o", repository, "--name=support", "--candidate=10%")
        wait_until(lambda: roles(client, "support") == (["live", "candidate"], 1))
        results = client.analyze(CALLS * 50)
        assert 60 < Counter(result.model for result in results)[new] < 140
        assert_same_results(results, [expected[r.model][n % 20] for n, r in enumerate(results)])
        wait_until(lambda: live_models() == [{new}])
        assert {len(models) for models in live_models(25)} == {1}
        assert verify(server, next_call_bundle, flags=["--name=support"]) == 0

        while talk(earlier := client.live(), CALLS[1].utterances[:1]) != {old}:
            pass
        run("promote", repository)
        wait_until(lambda: roles(client, "support") == (["live"], 2))
        wait_until(lambda: live_models(8) == [{new}] * 8)
        assert {result.model for result in client.analyze(CALLS)} == {new}
        assert talk(earlier, CALLS[1].utterances) == {old}
        assert {result.model for result in batch.analyze(CALLS)} == {old}

        later = client.pinned("calls")
        run("rollback", repository)
        wait_until(lambda: roles(client, "support") == (["live"], 1) and live_models() == [{old}])
        assert_same_results(client.analyze(CALLS), expected[old])
        with pytest.raises(ServerError, match="was rolled back"):
            later.analyze(CALLS)
    assert server.restarts == 0


def test_a_candidate_that_is_withdrawn_as_it_loads_costs_nothing(three, sales_bundle):
    repository, server = three
    run("export", sales_bundle.path, "-o", repository, "--name=sales", "--candidate=50%")
    wait_until(lambda: processes_naming(f"{repository}/sales_network_v2"))
    run("withdraw", repository, "--name=sales")
    wait_until(lambda: not processes_naming(f"{repository}/sales_front/2/"))
    with Client(server.grpc, model="sales", retries=0) as client:
        assert client.analyze(CALLS[:1])[0].model == sales_bundle.id
    assert server.restarts == 0


def test_a_shadow_sees_tickets_and_its_death_costs_no_answer(three, ticket_bundle):
    (repository, server), tickets = three, random_tickets([5] * 20)

    def has_seen(outcome):
        assert len(client.route(tickets)) == len(tickets)
        return metric(server, "utterly_shadow_total", model="mail", version="2", outcome=outcome)

    with Client(server.grpc, model="mail", retries=0) as client:
        run("export", ticket_bundle.path, "-o", repository, "--name=mail", "--shadow")
        assert main(["export", str(ticket_bundle.path), "-o", str(repository), "--name=mail"]) == 1
        wait_until(lambda: has_seen("same"))
        assert (
            has_seen("different")
            == metric(server, "utterly_tokens_total", model="mail", version="2")
            == 0
        )
        (worker,) = (
            id for id, words in processes_naming(str(repository)).items() if "-Pm" in words
        )
        os.kill(worker, signal.SIGKILL)
        dropped = has_seen("dropped")
        wait_until(lambda: has_seen("dropped") > dropped)
        run("withdraw", repository)
        wait_until(lambda: roles(client, "mail") == (["live"], 1))
        run("remove", repository, "--name=mail")
    with Client(server.grpc) as client:
        wait_until(lambda: [model.name for model in client.models()] == ["sales", "support"])
    with Client(server.grpc, model="mail") as client, pytest.raises(ServerError, match="not serve"):
        wait_until(lambda: not client.route(tickets[:1]))
    assert not list(repository.glob("mail*"))
    assert server.restarts == 0
