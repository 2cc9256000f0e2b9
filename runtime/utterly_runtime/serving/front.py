"""What the front models share: each request is read and refused alone, then all run together."""

import traceback
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np
import triton_python_backend_utils as backend

from utterly_runtime.errors import InputError, UtterlyError
from utterly_runtime.live.records import StartAgainError
from utterly_runtime.serving.handover import take_over
from utterly_runtime.serving.layout import Version
from utterly_runtime.serving.metrics import Metrics, Reason
from utterly_runtime.serving.network import version_of
from utterly_runtime.serving.remote import NetworkError
from utterly_runtime.wire import Outputs, Tensors, status_of
from utterly_runtime.wire.utterances import separators_in

Item = TypeVar("Item")
Tokenized = TypeVar("Tokenized")
Answer = TypeVar("Answer")
Measure = Literal["bytes", "utterances", "tokens"]


class Request(NamedTuple):
    tensors: Tensors
    wanted: Sequence[str]  # the outputs


Received = Request | Exception  # or why it is refused unread


class BusyError(UtterlyError):
    """There is no room for this request now. The same one may succeed later."""


class LimitError(InputError):
    def __init__(self, measure: Measure, found: int, limit: int) -> None:
        super().__init__(
            f"the request has {found:,} {measure}, and this server's limit is {limit:,}: "
            f"send less, or export with a higher --max-{measure}"
        )
        self.measure = measure


class Front(ABC, Generic[Item, Tokenized, Answer]):
    """A subclass turns each request into an Item, and a batch of Items into answers."""

    @abstractmethod
    def open(self, version: Version, metrics: Metrics) -> None:
        """The network cannot be used yet."""

    @abstractmethod
    def read(self, tensors: Tensors) -> Item:
        """After this, only its count of tokens may refuse the request."""

    @abstractmethod
    def tokenize(self, items: Sequence[Item]) -> Iterator[tuple[Tokenized, int]]:
        """Each with its count of tokens. It is drawn from while the network runs."""

    @abstractmethod
    def answer(self, items: Iterable[Tokenized]) -> Iterable[Answer]: ...

    @abstractmethod
    def write(self, item: Item, answer: Answer, wanted: Sequence[str]) -> Outputs: ...

    def admit(self, received: list[Received]) -> AbstractContextManager[object]:
        """May refuse some of a batch in place. The rest are answered inside the context."""
        return nullcontext()

    def initialize(self, args: dict[str, str]) -> None:
        version = version_of(args)
        self._limits = version.deployment.limits
        self._metrics = Metrics(args["model_name"], args["model_version"])
        self.open(version, self._metrics)
        self._lock = take_over(args["model_name"], version.deployment)

    def finalize(self) -> None:
        if self._lock:
            self._lock.close()
        self._metrics.close()

    def execute(self, requests: list[Any]) -> list[Any]:
        self._metrics.begin()
        received = list(map(self._receive, requests))
        responses: list[Any] = [None] * len(requests)
        with self.admit(received):
            items: dict[int, Item] = {}
            for index, request in enumerate(received):
                try:
                    if isinstance(request, Exception):
                        raise request
                    items[index] = self.read(request.tensors)
                except Exception as error:
                    (responses[index],) = self._failures(error, 1)
                    # Its frames hold `received`, which holds it: that cycle would keep the batch.
                    error.__traceback__ = None
            try:
                self._answer_all(received, items, responses)
            except Exception as error:
                failures = iter(self._failures(error, responses.count(None)))
                responses = [next(failures) if own is None else own for own in responses]
        self._metrics.end()
        return responses

    def _answer_all(
        self, received: Sequence[Received], items: dict[int, Item], responses: list[Any]
    ) -> None:
        accepted: deque[int] = deque()

        def within_limit() -> Iterator[Tokenized]:
            tokenized = self.tokenize(list(items.values()))
            for index in items:
                self._metrics.enter("read")
                item, tokens = next(tokenized)
                self._metrics.enter("write")
                if tokens > self._limits.tokens:
                    refusal = LimitError("tokens", tokens, self._limits.tokens)
                    (responses[index],) = self._failures(refusal, 1)
                else:
                    self._metrics.accepted(tokens)
                    accepted.append(index)
                    yield item

        for answer in self.answer(within_limit()) if items else ():
            request = received[index := accepted.popleft()]
            assert isinstance(request, Request)
            responses[index] = _response(self.write(items[index], answer, request.wanted))

    def _receive(self, request: Any) -> Received:
        tensors, elements, size = {}, 0, 0
        for tensor in request.inputs():
            rows = tensor.as_numpy().tolist()
            if len(rows) != 1:
                return InputError(f"{tensor.name()} has {len(rows)} rows: send one in each request")
            tensors[tensor.name()] = rows[0]
            elements, size = max(elements, len(rows[0])), size + sum(map(len, rows[0]))
        separators = separators_in(tensors)
        if (utterances := elements + separators) > self._limits.utterances:
            return LimitError("utterances", utterances, self._limits.utterances)
        if (size := size - 2 * separators) > self._limits.bytes:
            return LimitError("bytes", size, self._limits.bytes)
        return Request(tensors, request.requested_output_names())

    def _failures(self, error: Exception, count: int) -> list[Any]:
        if reason := _reason_to_refuse(error):
            self._metrics.refused(reason)
        else:
            backend.Logger.log_error(_describe(error))
        message = str(error) if isinstance(error, UtterlyError) else "a fault: see the server's log"
        retryable = isinstance(error, NetworkError | BusyError)
        code = getattr(backend.TritonError, "UNAVAILABLE" if retryable else status_of(error).triton)
        # Responses that share one TritonError crash the server (seen in 2.51).
        errors = (backend.TritonError(message, code) for _ in range(count))
        return [backend.InferenceResponse(error=own) for own in errors]


def _response(outputs: Outputs) -> Any:
    return backend.InferenceResponse(
        [
            backend.Tensor(name, np.array([[own]], object) if isinstance(own, bytes) else own[None])
            for name, own in outputs.items()
        ]
    )


def _reason_to_refuse(error: Exception) -> Reason | None:
    if isinstance(error, LimitError):
        return error.measure
    if isinstance(error, StartAgainError):
        return "start_again"
    if isinstance(error, BusyError):
        return "busy"
    return "invalid" if isinstance(error, InputError) else None


def _describe(error: Exception) -> str:
    """Another library's message may quote a user's text, so only its type and place are logged."""
    if isinstance(error, UtterlyError):
        return str(error)
    return f"{type(error).__name__} at\n{''.join(traceback.format_tb(error.__traceback__))}"
