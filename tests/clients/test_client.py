import asyncio
import dataclasses
import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from perf.live.recogniser import messy_updates
from tests.bundles import random_calls
from tests.runtime.live.checks import Listener, assert_same_result, final
from tests.ticket_bundles import random_tickets
from utterly_client import AsyncClient, Client, InputError, ServerError
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.tickets.records import Ticket
from utterly_runtime.wire import Limits

CALLS = random_calls([1, 300, 2, 17, 5] * 8)
TICKETS = random_tickets([1, 200, 2, 12, 30] * 4)
TOO_LONG = Utterance("agent", "x" * (Limits().bytes + 1))


def assert_same_calls(results, model):
    assert [result.id for result in results] == [call.id for call in CALLS]
    for got, expected in zip(results, model.analyze(CALLS), strict=True):
        assert_same_result(got, expected)


def assert_same_tickets(results, model, tickets=TICKETS):
    for got, expected in zip(results, model.route(tickets), strict=True):
        assert (got.id, got.text, got.keywords) == (expected.id, expected.text, expected.keywords)
        for topic, wanted in zip(got.topics, expected.topics, strict=True):
            assert (topic.label, topic.articles) == (wanted.label, wanted.articles)
            assert topic.score == pytest.approx(wanted.score, abs=1e-4)


@pytest.mark.parametrize("in_flight", [1, 16, 100])
def test_results_are_those_in_process_and_in_order(server, call_model, ticket_model, in_flight):
    with Client(server.grpc, in_flight=in_flight) as client:
        assert_same_calls(client.analyze(iter(CALLS)), call_model)
        assert_same_tickets(client.route(TICKETS), ticket_model)
        assert client.analyze([]) == client.route([]) == []


def test_the_asyncio_client_on_one_loop_after_another(server, call_model, ticket_model):
    client = AsyncClient(server.grpc)

    async def both():
        return await asyncio.gather(client.analyze(CALLS), client.route(TICKETS))

    for _ in range(2):
        calls, tickets = asyncio.run(both())
        assert_same_calls(calls, call_model)
        assert_same_tickets(tickets, ticket_model)
    asyncio.run(client.close())
    with pytest.raises(ServerError, match="closed"):
        asyncio.run(both())


def test_results_are_plain_data_that_json_takes(client):
    live = client.live()
    live.update(id="s1", speaker="customer", text="Hello", final=True)
    for result in (*client.analyze(CALLS[:1]), live.result()):
        written = json.loads(json.dumps(dataclasses.asdict(result)))
        assert written["scores"] == result.scores
        assert written["utterances"][0]["scores"] == result.utterances[0].scores


def test_threads_share_a_client(client, call_model):
    with ThreadPoolExecutor(8) as pool:
        assert_same_calls(list(pool.map(lambda c: client.analyze([c])[0], CALLS)), call_model)


def test_dicts_and_awkward_values_arrive_whole(client, call_model, ticket_model):
    texts = ["", "café \N{GRINNING FACE}", "nul\0", "\0", 'a "line"\nbreak']
    call = {"id": 7, "utterances": [{"speaker": text, "text": text} for text in texts]}
    (result,) = client.analyze([call])
    assert result.to_dict()["id"] == 7
    assert_same_result(result, call_model.analyze([call])[0])
    tickets = [
        {"text": "a", "plan": "pro", "age": "41"},
        Ticket("my bill", {"age": np.int64(41), "plan": None}),
        Ticket("my bill", {"age": float("nan")}),
    ]
    assert_same_tickets(client.route(tickets), ticket_model, tickets)


def test_a_result_larger_than_grpcs_default_limit(client):
    (result,) = client.analyze([Call((Utterance("agent", ""),) * 32_000)])
    assert len(result.utterances) == result.tokens == 32_000
    assert len(str(result.to_dict())) > 5e6


@pytest.mark.parametrize(
    ("calls", "message"),
    [
        (CALLS[0], "put the call in a list"),
        ([{"utterances": []}], "no utterances"),
        ([{"utterances": [{"text": "hello"}]}], "speaker"),
        ([Call((Utterance("agent", "\ud800"),))], "lone surrogate"),
        ([*CALLS[:3], Call((TOO_LONG,)), *CALLS], r"^calls\[3\]: .* limit is 2,097,152"),
    ],
    ids=["no list", "empty", "no speaker", "surrogate", "too long"],
)
def test_a_bad_call_is_an_input_error_and_the_client_goes_on(client, calls, message):
    with pytest.raises(InputError, match=message):
        client.analyze(calls)
    assert len(client.analyze(CALLS[:1])) == 1


def test_a_closed_client_says_so(client):
    client.close()
    with pytest.raises(ServerError, match="closed"):
        client.analyze(CALLS)


def test_a_live_call_outlives_a_segment_that_the_server_refuses(client, call_model):
    call, live, listener = CALLS[3], client.live(), Listener()
    for count, update in enumerate(messy_updates(call.utterances, random.Random(0))):
        listener.hear(live.update(**update))
        if count in (5, 20):
            with pytest.raises(InputError, match="limit"):
                live.update(**final(count - 4, TOO_LONG))
    assert_same_result(live.result(), call_model.analyze([call])[0])
    listener.assert_knows(live.result())


def test_the_clients_load_no_engine():
    program = "import sys, utterly_client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "grpc" in loaded
    assert not {"torch", "onnxruntime", "tokenizers"}.intersection(loaded)
