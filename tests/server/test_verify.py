import json
import socket
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.bundles import EXAMPLE_CALLS
from tests.server.support import verify
from tests.ticket_bundles import random_ticket_bundle
from utterly.verification.agreement import MismatchError
from utterly.verification.calls import probe_calls, verify_calls
from utterly_runtime.bundle import write_bundle
from utterly_runtime.errors import InputError
from utterly_runtime.tickets.settings import TicketSettings


def test_the_served_bundles_pass(server, call_bundle, ticket_bundle, capsys):
    assert verify(server, call_bundle, ticket_bundle) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines] == ["calls", "calls_live", "tickets"]


def test_files_of_ones_own(server, call_bundle, ticket_bundle, tmp_path, capsys):
    assert verify(server, call_bundle, flags=[EXAMPLE_CALLS, EXAMPLE_CALLS]) == 0
    count = 2 * len(EXAMPLE_CALLS.read_text().splitlines())
    assert f"on {count} records" in capsys.readouterr().out
    tickets = tmp_path / "tickets.jsonl"
    tickets.write_text(json.dumps({"text": "my bill", "features": {"age": 3}}))
    assert verify(server, ticket_bundle, flags=[tickets]) == 0
    assert verify(server, call_bundle, ticket_bundle, flags=[tickets]) == 1


def test_files_are_read_as_analyze_and_route_read_them(
    server, call_bundle, ticket_bundle, tmp_path, capsys
):
    table = tmp_path / "table.csv"
    table.write_text("case,who,gist\n1,agent,hello\n1,customer,my bill\n2,customer,my parcel\n")
    flags = [table, "--text-column", "gist"]
    assert verify(server, ticket_bundle, flags=flags) == 0
    assert "on 3 records" in capsys.readouterr().out
    flags += ["--id-column", "case", "--speaker-column", "who"]
    assert verify(server, call_bundle, flags=flags) == 0
    assert "on 2 records" in capsys.readouterr().out
    assert verify(server, ticket_bundle, flags=flags) == 1
    assert "--speaker-column has no use with tickets" in capsys.readouterr().err


def test_a_file_with_nothing_said_verifies_nothing(client, call_bundle):
    with pytest.raises(InputError, match="nothing was verified"):
        list(verify_calls(client, call_bundle, [], None))


def test_another_bundle_fails(server, next_call_bundle, ticket_bundle, tmp_path, capsys):
    settings = ticket_bundle.settings("tickets", TicketSettings)
    files = {name: ticket_bundle.read(name) for name in ticket_bundle.files}
    others = [
        next_call_bundle,
        random_ticket_bundle(tmp_path / "weights", seed=1),
        write_bundle(tmp_path / "scale", "tickets", replace(settings, temperature=0.9), files),
        write_bundle(tmp_path / "articles", "tickets", replace(settings, articles={}), files),
    ]
    for other in others:
        assert verify(server, other) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert "differs" in line


def nudged(scored, by):
    return replace(scored, scores={name: score + by for name, score in scored.scores.items()})


@pytest.mark.parametrize(
    "fault",
    [
        lambda result: nudged(result, 3e-4),
        lambda result: nudged(result, float("nan")),
        lambda result: replace(result, labels=()),
        lambda result: replace(result, tokens=result.tokens - 1),
        lambda r: replace(r, utterances=(*r.utterances[:-1], nudged(r.utterances[-1], -3e-4))),
    ],
)
def test_the_right_bundle_with_wrong_numbers_fails(client, call_bundle, monkeypatch, fault):
    analyze = client.analyze
    monkeypatch.setattr(client, "analyze", lambda calls: list(map(fault, analyze(calls))))
    with pytest.raises(MismatchError, match="'calls' differs"):
        list(verify_calls(client, call_bundle, probe_calls(), None))


def test_no_server_fails(call_bundle, capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nobody = SimpleNamespace(grpc=f"127.0.0.1:{closed.getsockname()[1]}")
        assert verify(nobody, call_bundle) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "cannot connect" in line
