import json
import re
import time
from dataclasses import replace

import msgspec
import pytest

import utterly
from tests.bundles import random_calls
from tests.servers import http, metric, running_server
from tests.ticket_bundles import random_tickets
from utterly.cli import main
from utterly.monitoring.copies import add_profile
from utterly_runtime.profile import Profile

CALLS = random_calls([1, 2, 3] * 10)
TICKETS = random_tickets(list(range(3, 33)))


@pytest.fixture(scope="module")
def watched(tmp_path_factory, call_model, ticket_model, next_call_bundle):
    """`calls` has a profile, and a candidate with none that takes half of the calls."""
    folder = tmp_path_factory.mktemp("watched")
    add_profile(call_model, CALLS, folder / "calls")
    add_profile(ticket_model, TICKETS, folder / "tickets")
    repository = folder / "models"
    utterly.export([folder / "calls", folder / "tickets"], repository, engine="onnx", threads=1)
    utterly.export(next_call_bundle.path, repository, candidate=0.5)
    with running_server(repository) as server:
        yield server, folder


def test_a_profiles_own_records_are_counted_as_it_has_them(watched):
    server, folder = watched
    assert not re.search(
        "^utterly_(results|bucket|profile)", http(server.metrics, "/metrics"), re.M
    )
    with utterly.Client(server.grpc, version=1) as client:
        for name, label, records in (
            ("calls", client.analyze, CALLS),
            ("tickets", client.route, TICKETS),
        ):
            label(records)
            own = {"model": name, "version": "1"}

            time.sleep(1)
            client.models()  # any later request sends what was held back
            assert metric(server, "utterly_results_total", **own) == 30
            # The rules take a model's requests from this series.
            assert metric(server, "nv_inference_request_success", model=f"{name}_front") >= 30
            profile = Profile.from_bundle(utterly.load(folder / name).bundle)
            assert metric(server, "utterly_profile_records", **own) == 30
            for measure, buckets in profile.buckets.items():
                for bucket in buckets:
                    at = {**own, "measure": measure, "bucket": bucket.name}
                    assert metric(server, "utterly_bucket_results_total", **at) == bucket.count
                    share = metric(server, "utterly_profile_share", **at)
                    assert share == pytest.approx(bucket.count / 30)


def test_served_versions_compare_as_their_bundles_do(watched, next_call_bundle, tmp_path, capsys):
    server, folder = watched
    (file := tmp_path / "calls.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(CALLS))

    def compared(*arguments):
        assert main(["compare", *map(str, arguments), str(file), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    local = compared(folder / "calls", next_call_bundle.path, "--engine=onnx")
    assert local["levels"]["calls"]["changes"]
    assert compared("calls", "calls@2", f"--url={server.grpc}") == local
    assert compared("calls@1", next_call_bundle.path, f"--url={server.grpc}") == local
    with utterly.Client(server.grpc) as client:
        same = utterly.compare_models(client, utterly.load(folder / "tickets"), TICKETS)
    assert same.levels["tickets"].agreement == 100
    assert main(["compare", "calls", "sales", str(file), f"--url={server.grpc}"]) == 1
    assert "no model 'sales'" in capsys.readouterr().err


def test_served_ticket_models_fold_labels_and_leave_out_empty_tickets(watched, capsys):
    tickets = [replace(own, label="no topic") for own in (*TICKETS, replace(TICKETS[0], text=""))]
    with utterly.Client(watched[0].grpc, model="tickets") as client:
        (level,) = utterly.compare_models(client, client, tickets).levels.values()
        with pytest.raises(utterly.InputError, match="age"):
            utterly.compare_models(client, client, [replace(TICKETS[0], features={"age": "x"})])
    assert level.count == len(TICKETS)
    assert "left out: 1" in capsys.readouterr().err
    assert [name for name, own in level.labels.items() if own.old_f1 is not None] == ["other"]
