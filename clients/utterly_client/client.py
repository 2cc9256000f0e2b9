"""The two clients. They differ only in how they wait."""

import copy
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Self, overload

from msgspec.structs import replace

from utterly_client.catalogue import describe, list_models
from utterly_client.channel import Tls
from utterly_client.plans import Plan, Result, run, run_async
from utterly_client.requests import Requester
from utterly_runtime import wire
from utterly_runtime.bundle import Kind
from utterly_runtime.calls.joined import JoinedUtterances
from utterly_runtime.calls.records import Call, CallLike, CallResult, as_calls
from utterly_runtime.calls.scores import CallPredictions
from utterly_runtime.errors import InputError
from utterly_runtime.evidence import ExplainedCall, ExplainedTicket
from utterly_runtime.live.call import AsyncLiveCall, LiveCall
from utterly_runtime.live.records import StepReply, StepRequest
from utterly_runtime.tables.methods import AnalyzesTables, RoutesTables
from utterly_runtime.tickets.records import Ticket, TicketLike, TicketResult, as_tickets
from utterly_runtime.wire import calls as call_wire
from utterly_runtime.wire import tickets as ticket_wire
from utterly_runtime.wire.catalogue import ServedModel

_Explained = list[ExplainedCall] | list[ExplainedTicket]


class _BaseClient:
    def __init__(
        self,
        url: str = "localhost:8001",
        *,
        model: str | None = None,
        version: int | str | None = None,
        top: int | None = None,
        timeout: float = wire.DEFAULT_TIMEOUT,
        retries: int | None = None,
        in_flight: int = 16,
        tls: Tls | None = None,
        token: str | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        """Connects at the first request.

        model: its name on the server. By default it is `calls`, or `tickets` for `route`.
        version: the only one to use, by its number or its bundle's id.
        top: a call or an utterance gets only this many scores, its highest.
        timeout: seconds for each call, ticket or live request, its retries included.
        retries: of a request that finds the server unavailable. By default, until the
            timeout, but only a few while this client has never connected.
        in_flight: how many of one list's calls or tickets are sent ahead of their answers.
        token: the one that `utterly serve` was given.
        metadata: more headers for every request, such as a gateway's `authorization`.
        """
        if model is not None:
            wire.check_name(model)
        if top is not None and not (isinstance(top, int) and 1 <= top < 2**31):
            raise InputError("top must be a whole number from 1 up")
        headers = {**(metadata or {}), **({} if token is None else {wire.TOKEN_METADATA: token})}
        self._model = model
        self._options = wire.Options(top=top, version=None if version is None else str(version))
        self._requester = Requester(
            url, timeout=timeout, retries=retries, in_flight=in_flight, tls=tls, metadata=headers
        )

    def _name(self, kind: Kind) -> str:
        return self._model or kind

    def _calls(
        self,
        calls: Iterable[CallLike],
        decode: Callable[[Call, wire.Outputs], Result],
        *,
        evidence: bool = False,
    ) -> Plan[list[Result]]:
        encode = partial(call_wire.encode_call, options=replace(self._options, evidence=evidence))
        return self._requester.many(self._name("calls"), as_calls(calls), encode, decode, "calls")

    def _tickets(
        self,
        tickets: Iterable[TicketLike],
        decode: Callable[[Ticket, wire.Outputs], Result],
        *,
        evidence: bool = False,
    ) -> Plan[list[Result]]:
        options = replace(self._options, evidence=evidence)
        encode, records = partial(ticket_wire.encode_ticket, options=options), as_tickets(tickets)
        return self._requester.many(self._name("tickets"), records, encode, decode, "tickets")

    def _explain(self, given: Iterable[Any]) -> Plan[_Explained]:
        records = list(given)
        if any(map(_is_call, records)):
            return self._calls(records, call_wire.decode_explained_call, evidence=True)
        return self._tickets(records, ticket_wire.decode_explained_ticket, evidence=True)

    def _step(self, step: StepRequest) -> Plan[StepReply]:
        request = call_wire.encode_step(step, self._options)
        name = wire.live_name(self._name("calls"))
        return self._requester.one(name, request, call_wire.decode_step_reply)

    def _describe(self, kind: Kind) -> Plan[ServedModel | None]:
        return describe(self._requester, self._name(kind), kind)

    def _for(self, model: str | None, version: int | str | None) -> Self:
        """A client that shares this one's connection."""
        other = copy.copy(self)
        other._model = model or self._model
        other._options = replace(self._options, version=None if version is None else str(version))
        return other


class Client(_BaseClient, AnalyzesTables, RoutesTables):
    """A client of Utterly's models on Triton Server. Threads may share one, and it pickles."""

    def analyze(self, calls: Iterable[CallLike]) -> list[CallResult]:
        """One result for each call, in order."""
        return run(self._calls(calls, call_wire.decode_call_result))

    def route(self, tickets: Iterable[TicketLike]) -> list[TicketResult]:
        """One result for each ticket, in order."""
        return run(self._tickets(tickets, ticket_wire.decode_ticket_result))

    @overload
    def explain(self, records: Iterable[Ticket]) -> list[ExplainedTicket]: ...
    @overload
    def explain(self, records: Iterable[Call]) -> list[ExplainedCall]: ...
    @overload
    def explain(self, records: Iterable[CallLike] | Iterable[TicketLike]) -> _Explained: ...
    def explain(self, records: Iterable[CallLike] | Iterable[TicketLike]) -> _Explained:
        """The results of `analyze` or `route`, each with the words that its labels rest on."""
        return run(self._explain(records))

    def live(self) -> LiveCall:
        """Starts a live call. The server keeps nothing of it, so it needs no closing."""
        return LiveCall(lambda request: run(self._step(request)))

    def models(self) -> list[ServedModel]:
        """Each model that the server has, with its versions and their labels."""
        return run(list_models(self._requester))

    def pinned(self, kind: Kind) -> Self:
        """A client on the same connection that stays with the version that is live now."""
        if self._options.version is None and (served := run(self._describe(kind))):
            return self._for(None, served.live.model)
        return self

    def predict_joined(
        self, calls: Iterable[JoinedUtterances], /
    ) -> list[CallPredictions | InputError]:
        options = replace(self.pinned("calls")._options, top=None)
        plan = self._requester.each(
            self._name("calls"),
            calls,
            lambda call: call_wire.encode_joined(call, options),
            lambda call, outputs: call_wire.decode_predictions(outputs, call.length),
        )
        return run(plan)

    def route_each(self, tickets: Iterable[Ticket], /) -> list[TicketResult | InputError]:
        options = self.pinned("tickets")._options
        plan = self._requester.each(
            self._name("tickets"),
            tickets,
            lambda ticket: ticket_wire.encode_ticket(ticket, options),
            ticket_wire.decode_ticket_result,
        )
        return run(plan)

    def close(self) -> None:
        """Requests in flight, and any later one, end in ServerError."""
        run(self._requester.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_BaseClient):
    """`Client` for asyncio. It works on any event loop; a cancelled task sends nothing more."""

    async def analyze(self, calls: Iterable[CallLike]) -> list[CallResult]:
        """One result for each call, in order."""
        return await run_async(self._calls(calls, call_wire.decode_call_result))

    async def route(self, tickets: Iterable[TicketLike]) -> list[TicketResult]:
        """One result for each ticket, in order."""
        return await run_async(self._tickets(tickets, ticket_wire.decode_ticket_result))

    async def explain(self, records: Iterable[CallLike] | Iterable[TicketLike]) -> _Explained:
        """The results of `analyze` or `route`, each with the words that its labels rest on."""
        return await run_async(self._explain(records))

    def live(self) -> AsyncLiveCall:
        """Starts a live call. The server keeps nothing of it, so it needs no closing."""
        return AsyncLiveCall(lambda request: run_async(self._step(request)))

    async def models(self) -> list[ServedModel]:
        """Each model that the server has, with its versions and their labels."""
        return await run_async(list_models(self._requester))

    async def close(self) -> None:
        """Requests in flight, and any later one, end in ServerError."""
        await run_async(self._requester.close())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _is_call(record: object) -> bool:
    return isinstance(record, Call) or (isinstance(record, Mapping) and "utterances" in record)
