"""Requests with deadlines and retries, many in flight and answered in order."""

import math
import random
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import grpc

from utterly_client.channel import Channel, Tls
from utterly_client.errors import (
    ConnectError,
    NoSuchModelError,
    NoSuchOutputError,
    ServerError,
    UnavailableError,
    UnloadedError,
    translate,
)
from utterly_client.messages import Form, infer_request, outputs_of
from utterly_client.plans import Plan, Result
from utterly_runtime import wire
from utterly_runtime.errors import InputError

Record = TypeVar("Record")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0  # seconds
_SECONDS_FOR_ABANDONED = 1.0  # to finish, before closing the channel cancels them
_RETRIES_TO_FIRST_CONNECT = 3  # a mistyped address should not take the whole timeout
# What an older repository lacks, and the form to try then.
_OLDER_FORMS: dict[tuple[Form, type[Exception]], Form] = {
    ("envelope", NoSuchModelError): "tensors",
    ("tensors", NoSuchOutputError): "json",
}


@dataclass
class _Request(Generic[Result]):
    model: str
    content: wire.Request
    decode: Callable[[wire.Outputs], Result]
    deadline: float
    form: Form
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
        self._forms: dict[str, Form] = {}  # in which each model last answered

    def close(self) -> Plan[None]:
        deadline = time.monotonic() + _SECONDS_FOR_ABANDONED
        try:
            while self._channel.has_abandoned() and time.monotonic() < deadline:
                yield _FIRST_PAUSE
        finally:
            self._channel.close()

    def ready_models(self) -> Plan[set[str]]:
        deadline, retries = time.monotonic() + self._timeout, 0
        while True:
            yield (index := self._channel.index(deadline - time.monotonic()))
            if (failure := index.exception()) is None:
                self._has_connected = True
                return {model.name for model in index.result().models if model.state == "READY"}
            yield self._pause_after(translate(failure, self._url, ""), retries, deadline)
            retries += 1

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
        list_name: str,
    ) -> Plan[list[Result]]:
        """A result for each record. The first error abandons the rest."""

        def refuse(index: int, error: InputError) -> Result:
            raise InputError(f"{list_name}[{index}]: {error}") from None

        return self._in_order(model, records, encode, decode, refuse)

    def each(
        self,
        model: str,
        records: Iterable[Record],
        encode: Callable[[Record], wire.Request],
        decode: Callable[[Record, wire.Outputs], Result],
    ) -> Plan[list[Result | InputError]]:
        """A result for each record, or in its place the error that refused it."""
        return self._in_order(model, records, encode, decode, lambda _, error: error)

    def _in_order(
        self,
        model: str,
        records: Iterable[Record],
        encode: Callable[[Record], wire.Request],
        decode: Callable[[Record, wire.Outputs], Result],
        refuse: Callable[[int, InputError], Result],
    ) -> Plan[list[Result]]:
        window: deque[_Request[Result] | InputError] = deque()
        results: list[Result] = []

        def finish_first() -> Plan[None]:
            try:
                if isinstance(request := window.popleft(), InputError):
                    raise request
                results.append((yield from self._finish(request)))
            except InputError as error:
                results.append(refuse(len(results), error))

        try:
            for record in records:
                try:
                    window.append(self._start(model, encode(record), partial(decode, record)))
                except InputError as error:
                    window.append(error)
                if len(window) == self._in_flight:
                    yield from finish_first()
            while window:
                yield from finish_first()
        finally:
            for request in window:
                if isinstance(request, _Request):
                    self._channel.abandon(request.attempt)
        return results

    def _start(
        self,
        model: str,
        content: wire.Request,
        decode: Callable[[wire.Outputs], Result],
    ) -> _Request[Result]:
        form = self._forms.get(model, "envelope")
        attempt = self._channel.send(infer_request(model, content, form), self._timeout)
        return _Request(model, content, decode, time.monotonic() + self._timeout, form, attempt)

    def _finish(self, request: _Request[Result]) -> Plan[Result]:
        retries = 0
        try:
            while True:
                yield request.attempt
                if (failure := request.attempt.exception()) is None:
                    self._has_connected, self._forms[request.model] = True, request.form
                    return self._decode(request)
                error = translate(failure, self._url, request.model)
                if older := _OLDER_FORMS.get((request.form, type(error))):
                    request.form = older
                else:
                    if isinstance(error, UnloadedError) and not retries:
                        yield from self._check_not_removed(request)
                    yield self._pause_after(error, retries, request.deadline)
                    retries += 1
                message = infer_request(request.model, request.content, request.form)
                request.attempt = self._channel.send(message, request.deadline - time.monotonic())
        finally:
            self._channel.abandon(request.attempt)

    def _check_not_removed(self, request: _Request[Result]) -> Plan[None]:
        yield (index := self._channel.index(request.deadline - time.monotonic()))
        if not index.exception() and all(m.name != request.model for m in index.result().models):
            raise NoSuchModelError(f"{self._url} does not serve the model '{request.model}'")

    def _pause_after(self, error: Exception, retries: int, deadline: float) -> float:
        """Raises the error if the request is not to be sent again."""
        pause = _pause(retries)
        # The next attempt gets as long as the pause, or its timing out would hide this cause.
        if retries >= self._allowed(error) or time.monotonic() + 2 * pause > deadline:
            raise error
        return pause

    def _allowed(self, error: Exception) -> float:
        if not isinstance(error, UnavailableError):
            return 0
        if self._retries is not None:
            return self._retries
        if isinstance(error, ConnectError) and not self._has_connected:
            return _RETRIES_TO_FIRST_CONNECT
        return math.inf

    def _decode(self, request: _Request[Result]) -> Result:
        try:
            return request.decode(outputs_of(request.attempt.result()))
        except (KeyError, ValueError):
            raise ServerError(
                f"'{request.model}' at {self._url} gave an answer that is not Utterly's, "
                "or is from an earlier release"
            ) from None


def _pause(retries: int) -> float:
    """Doubles up to a cap, with jitter so that callers do not all return at once."""
    return min(_FIRST_PAUSE * 2.0 ** min(retries, 16), _LONGEST_PAUSE) * random.uniform(0.5, 1)
