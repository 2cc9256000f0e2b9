"""The Node client, against the real server."""

import json
import subprocess

import grpc
import pytest

from tests.bundles import random_call_bundle
from tests.clients.gateway import OF_A_FAILING_SERVER, gateway
from tests.clients.node import FOLDER, SAID, needs_node, run_example
from tests.runtime.live.checks import assert_scored_as
from tests.server.stock import Stock, result_of
from tests.servers import export_repository, running_server
from utterly import load
from utterly_client import Client, UnavailableError, requests

# Hears a line of standard input as an utterance, and answers with a line.
LISTENER = """
import { createInterface } from "node:readline";
import { Client } from "./utterly.js";
const client = new Client(process.argv[1], { token: "open-sesame" });
const hear = client.live();
for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await hear(JSON.parse(line))));
}
client.close();
"""
# Prints the seconds of one request's pauses, which are noted and not slept, at their longest.
PAUSES = """
import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers/promises";
import { Client } from "./utterly.js";
const pauses = [];
timers.setTimeout = async (ms) => pauses.push(ms / 1000);
const start = Date.now();
Date.now = () => start + 1000 * pauses.reduce((a, b) => a + b, 0);
syncBuiltinESMExports();
Math.random = () => 1;
const client = new Client(process.argv[1], JSON.parse(process.argv[2]));
await client.route("late").catch(() => console.log(JSON.stringify(pauses)));
client.close();
"""

pytestmark = needs_node


def pauses_of(url, **options):
    command = ["node", "--input-type=module", "-e", PAUSES, url, json.dumps(options)]
    return json.loads(subprocess.check_output(command, cwd=FOLDER, timeout=300))


def test_it_retries_as_the_python_client_does(no_server, pauses, monkeypatch):
    monkeypatch.setattr(requests.random, "uniform", max)
    with gateway(grpc.StatusCode.UNAVAILABLE, "busy") as (busy, _):
        for url, options, seconds in [
            (busy, {}, 117.15),
            (no_server, {}, 0.35),
            (no_server, {"retries": 5}, 1.55),
        ]:
            pauses.clear()
            with Client(url, **options) as client, pytest.raises(UnavailableError):
                client.route([{"text": "late"}])
            assert pauses_of(url, **options) == pytest.approx(pauses)
            assert sum(pauses) == pytest.approx(seconds)


@pytest.mark.parametrize(("status", "words"), OF_A_FAILING_SERVER[::2])
def test_whatever_a_failing_server_says_is_retried(status, words):
    with gateway(status, words) as (url, _):
        assert len(pauses_of(url, retries=2)) == 2


def test_no_pause_outlasts_the_deadline(no_server):
    assert pauses_of(no_server, retries=40, timeoutMs=1_500) == [0.05, 0.1, 0.2, 0.4]


def test_requests_go_to_every_address():
    busy = (grpc.StatusCode.UNAVAILABLE, "busy")
    with gateway(*busy) as (one, seen), gateway(*busy) as (other, also_seen):
        pauses_of(f"ipv4:{one},{other}", retries=40)
    assert len(seen) + len(also_seen) == 41
    assert min(len(seen), len(also_seen)) > 0


def test_the_example_labels_a_call_whole_and_live_and_routes_a_ticket(
    server, call_model, ticket_model
):
    whole, steps, ticket = run_example(server.grpc)
    with Stock(server.grpc) as stock:  # the tensors give the very objects that the JSON does
        columns = {field: [said[field] for said in SAID] for field in SAID[0]}
        assert whole == result_of(stock.send("calls", **columns))
        first = {field: values[:1] for field, values in columns.items()}
        assert steps[0] == result_of(stock.send("calls_live", state=[""], **first))
    assert_scored_as(whole, call_model, SAID)
    for count, step in zip((1, 2, 3), steps, strict=True):
        assert_scored_as(step, call_model, SAID[:count])
    (routed,) = ticket_model.route([{"text": "My bookmarks are gone since the update."}])
    assert {topic["label"]: topic["score"] for topic in ticket["topics"]} == pytest.approx(
        {topic.label: topic.score for topic in routed.topics}, abs=1e-4
    )


def test_a_live_call_outlasts_a_restart_with_another_model(tmp_path, call_bundle, call_model):
    def say(utterance):
        print(json.dumps(utterance), file=node.stdin, flush=True)
        return json.loads(node.stdout.readline())

    new = random_call_bundle(tmp_path / "bundle", seed=1)
    repositories = [
        export_repository(tmp_path / name, [bundle], engine="onnx", threads=1)
        for name, bundle in (("old", call_bundle), ("new", new))
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with running_server(repositories[0], token="open-sesame") as first:
        command = ["node", "--input-type=module", "-e", LISTENER, first.grpc]
        node = subprocess.Popen(command, cwd=FOLDER, **pipes)
        *_, before = map(say, SAID * 12)  # more than it sends in one request
    with node, running_server(repositories[1], token="open-sesame", ports=first.ports):
        after = say(SAID[0])
    assert_scored_as(before, call_model, SAID * 12)
    assert_scored_as(after, load(new.path, "onnx"), [*SAID * 12, SAID[0]])
    assert [utterance["index"] for utterance in after["utterances"]] == list(range(37))


def test_the_lock_file_names_no_registry():
    packages = json.loads((FOLDER / "package-lock.json").read_text())["packages"]
    assert [name for name, package in packages.items() if "resolved" in package] == []
