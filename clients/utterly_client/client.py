"""The two clients. They differ only in how they wait."""

from collections.abc import Iterable, Mapping
from typing import Self

from utterly_client.channel import Tls
from utterly_client.plans import Plan, run, run_async
from utterly_client.requests import Requester
from utterly_runtime import wire
from utterly_runtime.calls.records import CallLike, CallResult, as_calls
from utterly_runtime.live.call import AsyncLiveCall, LiveCall
from utterly_runtime.live.records import StepReply, StepRequest
from utterly_runtime.tickets.records import TicketLike, TicketResult, as_tickets
from utterly_runtime.wire.calls import (
    decode_call_result,
    decode_step_reply,
    encode_call,
    encode_step,
)
from utterly_runtime.wire.tickets import decode_ticket_result, encode_ticket


class _BaseClient:
    def __init__(
        self,
        url: str = "localhost:8001",
        *,
        timeout: float = wire.DEFAULT_TIMEOUT,
        retries: int | None = None,
        in_flight: int = 16,
        tls: Tls | None = None,
        token: str | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        """Connects at the first request.

        timeout: seconds for each call, ticket or live request, its retries included.
        retries: of a request that finds the server unavailable. By default, enough for a
            restart, but only a few while this client has never connected.
        in_flight: how many of one list's calls or tickets are sent ahead of their answers.
        token: the one that `utterly serve` was given.
        metadata: more headers for every request, such as a gateway's `authorization`.
        """
        headers = {**(metadata or {}), **({} if token is None else {wire.TOKEN_METADATA: token})}
        self._requester = Requester(
            url, timeout=timeout, retries=retries, in_flight=in_flight, tls=tls, metadata=headers
        )

    def _analyze(self, calls: Iterable[CallLike]) -> Plan[list[CallResult]]:
        records = as_calls(calls)
        return self._requester.many(wire.CALLS, records, encode_call, decode_call_result)

    def _route(self, tickets: Iterable[TicketLike]) -> Plan[list[TicketResult]]:
        return self._requester.many(
            wire.TICKETS, as_tickets(tickets), encode_ticket, decode_ticket_result
        )

    def _step(self, step: StepRequest) -> Plan[StepReply]:
        return self._requester.one(wire.CALLS_LIVE, encode_step(step), decode_step_reply)


class Client(_BaseClient):
    """A client of Utterly's models on Triton Server. Threads may share one."""

    def analyze(self, calls: Iterable[CallLike]) -> list[CallResult]:
        """One result for each call, in order."""
        return run(self._analyze(calls))

    def route(self, tickets: Iterable[TicketLike]) -> list[TicketResult]:
        """One result for each ticket, in order."""
        return run(self._route(tickets))

    def live(self) -> LiveCall:
        """Starts a live call. The server keeps nothing of it, so it needs no closing."""
        return LiveCall(lambda request: run(self._step(request)))

    def close(self) -> None:
        """Requests in flight, and any later one, end in ServerError."""
        self._requester.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_BaseClient):
    """`Client` for asyncio. It works on any event loop; a cancelled task cancels its requests."""

    async def analyze(self, calls: Iterable[CallLike]) -> list[CallResult]:
        """One result for each call, in order."""
        return await run_async(self._analyze(calls))

    async def route(self, tickets: Iterable[TicketLike]) -> list[TicketResult]:
        """One result for each ticket, in order."""
        return await run_async(self._route(tickets))

    def live(self) -> AsyncLiveCall:
        """Starts a live call. The server keeps nothing of it, so it needs no closing."""
        return AsyncLiveCall(lambda request: run_async(self._step(request)))

    async def close(self) -> None:
        """Requests in flight, and any later one, end in ServerError."""
        self._requester.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
