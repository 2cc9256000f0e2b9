"""Requests with deadlines and retries, many in flight and answered in order."""

import random
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import grpc

from utterly_client.channel import Channel, Tls, outputs_of
from utterly_client.errors import (
    ConnectError,
    NoSuchOutputError,
    ServerError,
    UnavailableError,
    translate,
)
from utterly_client.plans import Plan, Result
from utterly_runtime import wire
from utterly_runtime.errors import InputError
from utterly_runtime.wire.calls import for_json

Record = TypeVar("Record")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0  # seconds
_RETRIES = 40  # about 50 seconds, which outlasts a restart
_RETRIES_TO_FIRST_CONNECT = 3  # a mistyped address should not take that long


@dataclass
class _Request(Generic[Result]):
    model: str
    content: wire.Request
    decode: Callable[[wire.Outputs], Result]
    deadline: float
    attempt: grpc.Future


class Requester:
    """Makes the plans that both clients run. Every served model is pure, so any retry is safe."""

    def __init__(
        self,
        url: str,
        *,
        timeout: float,
        retries: int | None,
        in_flight: int,
        tls: Tls | None,
        metadata: Mapping[str, str],
    ) -> None:
        if not 0 < timeout <= 86_400:
            raise InputError("the timeout must be above 0 seconds, and at most a day")
        if in_flight < 1 or (retries or 0) < 0:
            raise InputError("in_flight must be at least 1, and retries at least 0")
        self._url = url
        self._timeout = timeout
        self._retries = retries
        self._in_flight = in_flight
        self._channel = Channel(url, tls, metadata)
        self._has_connected = False
        self._closed = False
        self._json_only: set[str] = set()  # models that were exported without binary outputs

    def close(self) -> None:
        self._closed = True
        self._channel.close()

    def one(
        self,
        model: str,
        content: wire.Request,
        decode: Callable[[wire.Outputs], Result],
    ) -> Plan[Result]:
        return (yield from self._finish(self._start(model, content, decode)))

    def many(
        self,
        model: str,
        records: Iterable[Record],
        encode: Callable[[Record], wire.Request],
        decode: Callable[[Record, wire.Outputs], Result],
    ) -> Plan[list[Result]]:
        """A result for each record. The first error cancels the rest."""
        window: deque[_Request[Result]] = deque()
        results: list[Result] = []
        try:
            for record in records:
                window.append(self._start(model, encode(record), partial(decode, record)))
                if len(window) == self._in_flight:
                    results.append((yield from self._finish_nth(window.popleft(), len(results))))
            while window:
                results.append((yield from self._finish_nth(window.popleft(), len(results))))
        finally:
            for request in window:
                request.attempt.cancel()
        return results

    def _start(
        self,
        model: str,
        content: wire.Request,
        decode: Callable[[wire.Outputs], Result],
    ) -> _Request[Result]:
        deadline = time.monotonic() + self._timeout
        return _Request(model, content, decode, deadline, self._send(model, content, deadline))

    def _send(self, model: str, content: wire.Request, deadline: float) -> grpc.Future:
        if self._closed:
            raise ServerError(f"the client of {self._url} is closed")
        if model in self._json_only:
            content = for_json(content)
        return self._channel.send(model, content, deadline - time.monotonic())

    def _finish_nth(self, request: _Request[Result], index: int) -> Plan[Result]:
        try:
            return (yield from self._finish(request))
        except InputError as error:
            raise InputError(f"{request.model}[{index}]: {error}") from None

    def _finish(self, request: _Request[Result]) -> Plan[Result]:
        retries, in_json = 0, False
        try:
            while True:
                yield request.attempt
                if (failure := request.attempt.exception()) is None:
                    self._has_connected = True
                    return self._decode(request)
                error = translate(failure, self._url, request.model)
                if isinstance(error, NoSuchOutputError) and not in_json:
                    self._json_only.add(request.model)
                    in_json = True
                else:
                    pause = _pause(retries)
                    too_late = time.monotonic() + pause > request.deadline
                    if retries >= self._allowed(error) or too_late:
                        raise error
                    yield pause
                    retries += 1
                request.attempt = self._send(request.model, request.content, request.deadline)
        finally:
            request.attempt.cancel()

    def _allowed(self, error: Exception) -> int:
        if not isinstance(error, UnavailableError):
            return 0
        if self._retries is not None:
            return self._retries
        if isinstance(error, ConnectError) and not self._has_connected:
            return _RETRIES_TO_FIRST_CONNECT
        return _RETRIES

    def _decode(self, request: _Request[Result]) -> Result:
        try:
            return request.decode(outputs_of(request.attempt.result()))
        except (KeyError, ValueError):
            raise ServerError(
                f"'{request.model}' at {self._url} gave an answer that is not Utterly's"
            ) from None


def _pause(retries: int) -> float:
    """Doubles up to a cap, with jitter so that callers do not all return at once."""
    return min(_FIRST_PAUSE * 2.0 ** min(retries, 16), _LONGEST_PAUSE) * random.uniform(0.5, 1)
