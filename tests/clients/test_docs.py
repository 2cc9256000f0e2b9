"""The manual's examples for clients, against the real server."""

import json
import re
import subprocess
from shutil import which

import pytest

from tests.manual import CLIENTS, ROOT, examples, run_python
from tests.runtime.live.checks import assert_scored_as

SAID = [
    {"speaker": "customer", "text": "I lost my card."},
    {"speaker": "agent", "text": "What is your name?"},
]
TICKET = {"text": "My bookmarks are gone."}


def examples_for(server, language):
    blocks = [
        block.replace("localhost:8001", server.grpc).replace("localhost:8000", server.http)
        for block in examples(CLIENTS, language)
    ]
    assert all(server.grpc in block or server.http in block for block in blocks)
    return blocks


def answers(server, program):
    """What the page's commands for this program print."""
    if not (which(program) and which("jq")):
        pytest.skip(f"needs {program} and jq")
    blocks = [b for b in examples_for(server, "bash") if re.search(rf"\b{program} ", b)]
    script = "\n".join(["{", *blocks, "} | jq --slurp ."])
    shell = ["bash", "-euo", "pipefail", "-c", script]
    return json.loads(subprocess.check_output(shell, cwd=ROOT, timeout=300))


def assert_documented(*records):
    page = CLIENTS.read_text("utf-8")
    assert [field for record in records for field in record if f"`{field}`" not in page] == []


def test_curl(server, call_model, ticket_model):
    ticket, first, second = answers(server, "curl")
    (routed,) = ticket_model.route([TICKET])
    assert [topic["label"] for topic in ticket["topics"]] == [t.label for t in routed.topics]
    assert_scored_as(first, call_model, SAID[:1])
    assert_scored_as(second, call_model, SAID)
    assert_documented(ticket, *ticket["topics"], second, *second["utterances"])


def test_grpcurl(server, call_model):
    (whole,) = answers(server, "grpcurl")
    assert_scored_as(whole, call_model, SAID)
    assert_documented(whole, *whole["utterances"])


def test_python(server, call_model, ticket_model, capsys):
    for block in examples_for(server, "python"):
        run_python(block, CLIENTS)
    first, whole = call_model.analyze([{"utterances": SAID[:1]}, {"utterances": SAID}])
    topic = ticket_model.route([TICKET])[0].topics[0].label
    assert capsys.readouterr().out.splitlines() == [
        f"{first.labels} {topic}",
        str(first.labels),
        f"{list(whole.scores)} {list(whole.labels)}",
    ]
