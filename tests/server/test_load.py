"""Overload, and long work beside live calls. These assert an order of events, never a time."""

from collections import Counter

import pytest

from tests.server.gates import Gates
from tests.server.stock import Stock, result_of, status_of, tensors_of
from tests.server.support import assert_same_results
from tests.servers import export_repository, metric, running_server, wait_until
from utterly_runtime.calls.records import Call, Utterance

HELLO = {"speaker": ["customer"], "text": ["hello"]}
LONG_TEXT = "why is my parcel late " * 1_000
MONOLOGUE = Utterance("customer", LONG_TEXT * 80)


@pytest.fixture(scope="module")
def narrow(tmp_path_factory, call_bundle):
    repository = tmp_path_factory.mktemp("repository")
    limits = {"tokens": 100}
    export_repository(repository, [call_bundle], threads=1, max_queue=4, limits=limits)
    gates = Gates(repository, tmp_path_factory.mktemp("gates"))
    with running_server(repository) as running, Stock(running.grpc) as stock:
        yield running, gates, stock


def test_a_full_queue_refuses_at_once_with_a_retryable_error(narrow):
    _, gates, stock = narrow
    with gates.closed(stock, "calls", HELLO):
        answers = [stock.send("calls", **HELLO) for _ in range(300)]
        # The server holds the queue and a few batches, each of at most what the queue held.
        wait_until(lambda: sum(answer.done() for answer in answers) >= 100)
        assert status_of(stock.send("calls_live", state=[""], **HELLO)) == "OK"
    assert Counter(map(status_of, answers)).keys() == {"OK", "UNAVAILABLE"}
    assert status_of(stock.send("calls", **HELLO)) == "OK"


def test_the_token_limit_is_exact(narrow):
    server, _, stock = narrow
    at_limit, past = ({"speaker": ["agent"] * n, "text": [""] * n} for n in (100, 101))
    assert result_of(stock.send("calls", **at_limit))["tokens"] == 100
    assert status_of(stock.send("calls", **past)) == "INVALID_ARGUMENT"
    assert metric(server, "utterly_refusals_total", reason="tokens") == 1


@pytest.mark.parametrize("model", ["calls", "calls_live"])
def test_live_updates_pass_a_long_call(server, gates, stock, call_model, model):
    state = {"state": [""]} if model == "calls_live" else {}
    call = Call((MONOLOGUE,))
    runs = metric(server, "utterly_batch_tokens_count", model=model)
    with gates.under_way(stock, model, state | tensors_of(call)) as long_call:
        for _ in range(3):
            assert status_of(stock.send("calls_live", state=[""], **HELLO)) == "OK"
        assert not long_call.done()

    (own,) = call_model.analyze([call])
    assert result_of(long_call)["scores"] == pytest.approx(dict(own.scores), abs=1e-4)
    # The network takes it in many runs, between which it takes the updates.
    assert metric(server, "utterly_batch_tokens_count", model=model) - runs > 20


def test_long_updates_never_take_every_instance(server, gates, stock, client, call_model):
    long_update = {"state": [""], **tensors_of(Call((MONOLOGUE,)))}
    refused = metric(server, "utterly_refusals_total", reason="busy")
    with gates.under_way(stock, "calls_live", long_update) as first:
        assert status_of(stock.send("calls_live", **long_update)) == "UNAVAILABLE"
        assert metric(server, "utterly_refusals_total", reason="busy") == refused + 1
    live = client.live()  # our client waits for its turn
    live.update(id=0, speaker="customer", text=LONG_TEXT)
    assert status_of(first) == "OK"
    (own,) = call_model.analyze([Call((Utterance("customer", LONG_TEXT),))])
    assert_same_results([live.result()], [own])


def test_a_long_update_does_not_hold_up_its_batch(together):
    short = {"state": [""], **HELLO}
    answers, _ = together("calls_live", [short, short | {"text": [LONG_TEXT]}, short])
    assert list(map(status_of, answers)) == ["OK", "UNAVAILABLE", "OK"]
