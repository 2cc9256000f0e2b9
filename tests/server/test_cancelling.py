"""Our clients cancel no request, as that can crash Triton Server 2.51 for every caller."""

import asyncio
import time

import pytest

from tests.bundles import random_calls
from tests.servers import metric, wait_until
from utterly_client import AsyncClient, Client, InputError

CALLS, HELD = random_calls([3] * 5), {"speaker": ["agent"], "text": ["hello"]}


def count(server, series):
    return metric(server, f"nv_inference_{series}", model="calls_front")


def after_a_bad_record(server):
    def calls():
        yield from CALLS
        wait_until(lambda: count(server, "pending_request_count") == len(CALLS))
        yield {"utterances": 7}

    client = Client(server.grpc)
    with pytest.raises(InputError, match=r"calls\[5\]"):
        client.analyze(calls())
    return client.close


def after_a_cancelled_task(server):
    async def cancel():
        task = asyncio.create_task(client.analyze(CALLS))
        await asyncio.to_thread(
            wait_until, lambda: count(server, "pending_request_count") == len(CALLS)
        )
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    client = AsyncClient(server.grpc)
    asyncio.run(cancel())
    return lambda: asyncio.run(client.close())


@pytest.mark.parametrize("give_up", [after_a_bad_record, after_a_cancelled_task])
def test_requests_that_are_no_longer_wanted_are_still_answered(server, gates, stock, give_up):
    def ended():
        return count(server, "request_success") + count(server, "request_failure")

    before, failures = ended(), count(server, "request_failure")
    with gates.closed(stock, "calls", HELD):
        close = give_up(server)
        time.sleep(0.2)  # for a cancellation to reach the server
    wait_until(lambda: ended() == before + 1 + len(CALLS))
    close()
    assert count(server, "request_failure") == failures


def test_closing_waits_for_them_but_not_for_ever(server, gates, stock):
    with gates.closed(stock, "calls", HELD):
        close, start = after_a_bad_record(server), time.monotonic()
        close()
        assert time.monotonic() - start >= 1
    wait_until(lambda: not count(server, "pending_request_count"))
