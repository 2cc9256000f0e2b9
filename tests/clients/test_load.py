"""The short form of `perf.faults`."""

import pytest

from perf.faults.run import FAULTS, Workload, has_passed, mixed_faults, play
from perf.faults.service import memory_mb
from perf.faults.traffic import TOLERANCE
from perf.scores import score_error
from tests.bundles import random_call_bundle, random_calls
from tests.servers import require_server
from tests.ticket_bundles import random_tickets
from utterly import load
from utterly_client import InputError
from utterly_runtime.wire import Limits


def test_good_callers_outlast_every_kind_of_fault(tmp_path, call_bundle, call_model, ticket_bundle):
    require_server()
    new, calls = random_call_bundle(tmp_path, seed=1), random_calls([12] * 8)
    work = Workload([call_bundle, new], calls, ticket_bundle, random_tickets([9] * 4), 30, 0.5)

    # A broken swap ends with the server's being killed.
    faults = [fault for fault in mixed_faults(len(FAULTS), seed=0) if fault != "kill_server"]
    report = play(work, faults, seconds_apart=0.3, seed=0)

    assert has_passed(report), str(report)
    assert report["restarts_by_itself"] >= 3
    assert min(report[what] for what in ("live_calls", "whole_calls", "tickets")) >= 30
    # A call with scores of both models would have counted as wrong.
    both = call_model.analyze(calls), load(new.path, "onnx").analyze(calls)
    assert min(map(score_error, *both)) > 100 * TOLERANCE


def test_refused_requests_do_not_stay_in_the_servers_memory(server, client):
    call = {"utterances": [{"speaker": "agent", "text": "x" * (Limits().bytes + 1)}]}
    megabytes = []
    for _ in range(24):
        with pytest.raises(InputError, match="limit"):
            client.analyze([call])
        megabytes.append(memory_mb(server.process.pid))
    assert max(megabytes[4:]) - max(megabytes[:4]) < 40  # kept, they take 90
