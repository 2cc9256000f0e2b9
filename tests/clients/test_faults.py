"""A server that is missing, slow, overloaded, restarted or another program."""

import asyncio
import signal

import grpc
import pytest

from tests.bundles import random_calls
from tests.clients.gateway import OF_A_FAILING_SERVER, gateway
from tests.runtime.live.checks import Listener, assert_same_result, final
from tests.servers import export_repository, running_server
from tests.ticket_bundles import random_tickets
from utterly_client import (
    AsyncClient,
    AuthError,
    Client,
    ConnectError,
    DeadlineError,
    InputError,
    ServerError,
    UnavailableError,
)
from utterly_runtime.wire import FAULT

(CALL,) = random_calls([12])


def test_no_server_is_named_after_under_half_a_second_of_pauses(no_server, pauses):
    with Client(no_server) as client, pytest.raises(ConnectError) as caught:
        client.analyze([CALL] * 40)
    assert str(caught.value).startswith(f"cannot connect to {no_server}: connection refused")
    assert 0 < sum(pauses) < 0.5


def test_retries_that_were_asked_for_also_wait_for_a_first_connection(no_server, pauses):
    with Client(no_server, retries=9) as client, pytest.raises(ConnectError):
        client.analyze([CALL])
    assert len(pauses) == 9


def test_the_http_port_is_told_from_the_grpc_port(server):
    with Client(server.http, retries=0) as client, pytest.raises(ConnectError, match="gRPC port"):
        client.analyze([CALL])


@pytest.mark.parametrize(
    "url", ["", "127.0.0.1", "http://127.0.0.1:1", "127.0.0.1:99999", "127.0.0.1:grpc", " a:1"]
)
def test_an_address_that_is_not_host_and_port(url):
    with pytest.raises(InputError, match="HOST:PORT"):
        Client(url)


@pytest.mark.parametrize(
    "options",
    [
        {"timeout": 0},
        {"timeout": float("nan")},
        {"in_flight": 0},
        {"retries": -1},
        {"token": "s\n"},
    ],
    ids=str,
)
def test_a_bad_option(no_server, options):
    with pytest.raises(InputError):
        Client(no_server, **options)


def test_retries_back_off_and_last_until_the_timeout(pauses):
    with (
        gateway(grpc.StatusCode.UNAVAILABLE, "busy") as (url, seen),
        Client(url) as client,
        pytest.raises(UnavailableError, match="busy"),
    ):
        client.analyze([CALL])
    assert 116 < sum(pauses) < 119
    for retry, pause in enumerate(pauses):
        assert 0.5 <= pause / min(0.05 * 2**retry, 2) <= 1
    assert len(set(pauses)) == len(seen) - 1


@pytest.mark.parametrize(("status", "words"), OF_A_FAILING_SERVER)
def test_whatever_a_failing_server_says_is_retried(pauses, status, words):
    with (
        gateway(status, words) as (url, _),
        Client(url, retries=2) as client,
        pytest.raises(UnavailableError, match=words),
    ):
        client.analyze([CALL])
    assert len(pauses) == 2


def test_retries_end_at_the_deadline(no_server):
    with Client(no_server, timeout=0.3, retries=10**9) as client, pytest.raises(ServerError):
        client.analyze([CALL])


@pytest.mark.parametrize(
    ("status", "error", "message"),
    [
        (grpc.StatusCode.UNAUTHENTICATED, AuthError, "token"),
        (grpc.StatusCode.INTERNAL, ServerError, r"INTERNAL: two \[31m lines: a fault"),
        (None, ServerError, "not Utterly's"),
    ],
)
def test_other_failures_are_typed_and_not_retried(status, error, message):
    with gateway(status, f"two\x1b[31m\nlines: {FAULT}") as (url, seen):
        client = Client(url, metadata={"Authorization": "Bearer abc"})
        with client, pytest.raises(error, match=message) as caught:
            client.analyze([CALL])
    assert type(caught.value) is error
    assert [headers["authorization"] for headers in seen] == ["Bearer abc"]


def test_a_stalled_server_costs_a_live_call_nothing(server, call_model):
    async def stall(client):
        live, listener = client.live(), Listener()
        await client.models()  # it then outlasts a restart, which the missed deadline can cause
        server.process.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(live.update(**final(0, CALL.utterances[0])), 0.1)
            with Client(server.grpc, timeout=0.1) as hasty, pytest.raises(DeadlineError):
                hasty.analyze([CALL])
        finally:
            server.process.send_signal(signal.SIGCONT)
        for index, utterance in enumerate(CALL.utterances[1:], 1):
            listener.hear(await live.update(**final(index, utterance)))
        listener.assert_knows(result := await live.result())
        return result

    async def main():
        async with AsyncClient(server.grpc) as client:
            return await stall(client)

    assert_same_result(asyncio.run(main()), call_model.analyze([CALL])[0])


def test_overload_is_retried_and_a_missing_model_is_not(tmp_path, call_bundle, call_model):
    calls = random_calls([200] * 30)
    export_repository(tmp_path, [call_bundle], engine="onnx", threads=1, max_queue=2)
    with running_server(tmp_path) as server:
        impatient = Client(server.grpc, in_flight=30, retries=0)
        with impatient, pytest.raises(UnavailableError, match="queue"):
            impatient.analyze(calls)
        with Client(server.grpc, in_flight=30) as client:
            results = client.analyze(calls)
            with pytest.raises(ServerError, match="does not serve the model 'tickets'"):
                client.route(random_tickets([3]))
    for got, expected in zip(results, call_model.analyze(calls), strict=True):
        assert_same_result(got, expected)
