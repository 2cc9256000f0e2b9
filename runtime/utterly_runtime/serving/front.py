"""What the front models share: each request is read and refused alone, then all run together."""

from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar

import msgspec
import numpy as np
import triton_python_backend_utils as backend

from utterly_runtime.occlusion import PASSES
from utterly_runtime.serving.handover import take_over
from utterly_runtime.serving.network import version_of
from utterly_runtime.serving.receiving import LimitError, Request, check_size, receive
from utterly_runtime.serving.refusals import BusyError, failure
from utterly_runtime.serving.remote import NetworkError
from utterly_runtime.serving.shadow import Shadow
from utterly_runtime.serving.versions import Opened, SomeHandler, Versions
from utterly_runtime.serving.watchdog import Watchdog
from utterly_runtime.wire import RESULT, Outputs, public_name_of, with_evidence

Batch = dict[int, Request]  # by its place among the requests that came together

_MOST_REQUESTS = 64  # in a batch


class Front:
    handler: ClassVar[type[SomeHandler]]
    has_shadow: ClassVar[bool] = True

    def admit(self, batch: Batch) -> tuple[AbstractContextManager[object], list[int]]:
        """A context to answer in, and the requests that there is no room for."""
        return nullcontext(), []

    def initialize(self, args: dict[str, str]) -> None:
        name, version = public_name_of(args["model_name"]), version_of(args)
        self._versions = Versions(name, version, self.handler)
        try:
            self._lock = take_over(name, version)
        except Exception:
            self._versions.close()
            raise
        in_shadow = self.has_shadow and version.rollout and version.rollout.stage == "shadow"
        self._shadow = Shadow(self._versions.newest) if in_shadow else None
        self._watchdog = Watchdog()

    def finalize(self) -> None:
        if self._lock:
            self._lock.close()
        if self._shadow:
            self._shadow.close()
        self._versions.close()

    def execute(self, requests: list[Any]) -> list[Any]:
        with self._watchdog:
            return self._respond(requests)

    def _respond(self, requests: list[Any]) -> list[Any]:
        live = self._versions.live
        live.metrics.begin()
        responses: list[Any] = [None] * len(requests)
        batches = self._share_out(requests, responses)
        context, refused = self.admit({i: r for own in batches.values() for i, r in own.items()})
        with context:
            for opened, batch in batches.items():
                if opened is not live:
                    opened.metrics.begin()
                for index in batch.keys() & refused:
                    del batch[index]
                    busy = BusyError("no room for a long update now: retry, or send it in parts")
                    responses[index] = failure(busy, opened.metrics)
                self._answer(opened, batch, responses)
                opened.drift.flush()
                opened.metrics.end()
        if self._shadow:
            self._shadow.collect()
        return responses

    def _share_out(self, requests: list[Any], responses: list[Any]) -> dict[Opened, Batch]:
        """Each version's requests. One that no version will take gets its response here."""
        live = self._versions.live
        batches: dict[Opened, Batch] = {live: {}}
        scores = 0
        for index, raw in enumerate(requests):
            opened = live
            try:
                request = receive(raw, live.limits)
                if request.options.describe:
                    described = msgspec.json.encode(self._versions.describe())
                    responses[index] = _response({RESULT: described})
                    continue
                opened = self._versions.choose(request)
                size = check_size(request, opened.limits, opened.handler.labels)
                # A batch's answers are all held until its last, so the large ones share one limit.
                if size > opened.limits.scores / _MOST_REQUESTS:
                    if scores + size > opened.limits.scores:
                        raise BusyError("no room for so large an answer now: retry")
                    scores += size
                batches.setdefault(opened, {})[index] = request
            except Exception as error:
                responses[index] = failure(error, opened.metrics)
        return batches

    def _answer(self, opened: Opened, batch: Batch, responses: list[Any]) -> None:
        try:
            self.answer_together(opened, batch, responses)
        except Exception as error:
            left = [index for index in batch if responses[index] is None]
            for index in left:
                if len(batch) == 1 or isinstance(error, NetworkError):
                    responses[index] = failure(error, opened.metrics)
                else:  # the fault may be any one request's
                    self._answer(opened, {index: batch[index]}, responses)

    def answer_together(self, opened: Opened, batch: Batch, responses: list[Any]) -> None:
        handler, metrics = opened.handler, opened.metrics
        items: dict[int, object] = {}
        for index, request in batch.items():
            try:
                items[index] = handler.read(request.tensors)
            except Exception as error:
                responses[index] = failure(error, metrics)
        accepted: deque[tuple[int, int]] = deque()

        def within_limit() -> Iterator[object]:
            tokenized = handler.tokenize(list(items.values()))
            for index in items:
                metrics.enter("read")
                item, tokens = next(tokenized)
                metrics.enter("write")
                limit = opened.limits.tokens // (1 + PASSES * batch[index].options.evidence)
                if tokens > limit:
                    refusal = LimitError("tokens", tokens, limit)
                    responses[index] = failure(refusal, metrics)
                else:
                    metrics.accepted(tokens)
                    accepted.append((index, tokens))
                    yield item

        to_explain = []
        for answer in handler.answer(within_limit()) if items else ():
            index, tokens = accepted.popleft()
            tensors, options, wanted = batch[index]
            outputs = handler.write(items[index], answer, wanted, options)
            if options.evidence:
                to_explain.append((index, answer, outputs))
                continue
            responses[index] = _response(outputs)
            opened.count(answer, tokens)
            if self._shadow and opened is self._versions.live:
                self._shadow.offer(tensors, answer)
        for index, answer, outputs in to_explain:
            evidence = handler.evidence(batch[index].tensors, answer)
            responses[index] = _response(with_evidence(outputs, evidence))


def _response(outputs: Outputs) -> Any:
    return backend.InferenceResponse(
        [
            backend.Tensor(name, np.array([[own]], object) if isinstance(own, bytes) else own[None])
            for name, own in outputs.items()
        ]
    )
