"""From the events of many interleaved live calls to events of their labels."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from utterly.loading import AnyPath
from utterly.options import check_at_least, check_positive
from utterly.reading import ReadOptions
from utterly.redaction import Redaction
from utterly.streaming.arrivals import Arrivals
from utterly.streaming.open_calls import OpenCall, OpenCalls
from utterly.streaming.scorers import InProcess, Scorer, Served
from utterly_readers.calls.live_events import LiveReader
from utterly_readers.containers.in_memory import as_json_lines
from utterly_runtime.calls.model import CallModel
from utterly_runtime.errors import InputError

if TYPE_CHECKING:
    from utterly_client import Client

Line = str | bytes | Mapping[str, Any]
Output = Iterator[dict[str, Any]]

IDLE = 300.0  # seconds
MAX_CALLS = 10_000

# While a server or the consumer holds us up, calls' events wait unread, so they are not idle.
_MOST_SECONDS_COUNTED = 1.0
_LONGEST_WAIT = 3_600.0


def stream(
    model: "CallModel | Client",
    events: Iterable[Line],
    *,
    idle: float = IDLE,
    max_calls: int = MAX_CALLS,
    redact: bool = False,
    redact_names: AnyPath | None = None,
    reading: ReadOptions | None = None,
) -> Output:
    """Dicts whose `event` is "labels", "result" or "error", as soon as each is known.

    `events` are lines of JSON, or dicts, and are drawn from in another thread. A call gives its
    result and is forgotten at its end, or after `idle` seconds without an event.
    """
    if not hasattr(model, "live") or isinstance(events, str | bytes | Mapping):
        raise InputError("stream takes a model for calls or a client, and an iterable of events")
    check_positive(idle=idle)
    check_at_least(1, max_calls=max_calls)
    roles = model.settings.roles.tokens if isinstance(model, CallModel) else ()
    reader = (reading or ReadOptions()).live_reader(roles)
    return _Stream(model, reader, idle, max_calls, Redaction.of(redact, redact_names)).run(events)


class _Stream:
    def __init__(
        self,
        model: "CallModel | Client",
        reader: LiveReader,
        idle: float,
        max_calls: int,
        redaction: Redaction,
    ) -> None:
        self._model, self._reader, self._redaction = model, reader, redaction
        self._scorer: Scorer = InProcess(model) if isinstance(model, CallModel) else Served(model)
        self._calls = OpenCalls(reader, self._scorer.open, idle, max_calls)

    def run(self, events: Iterable[Line]) -> Output:
        calls, now = self._calls, 0.0
        with closing(self._scorer), closing(Arrivals(enumerate(events, 1))) as arrivals:
            while not arrivals.are_over:
                started = time.monotonic()
                lines = arrivals.take(min(calls.seconds_to_wait(now), _LONGEST_WAIT))
                now += (taken := time.monotonic()) - started
                for number, line in lines:
                    yield from self._add(number, line, now)
                calls.let_idle_go(now)
                if arrivals.are_over:
                    calls.let_all_go()
                yield from self._score(calls.take_touched())
                now += min(time.monotonic() - taken, _MOST_SECONDS_COUNTED)
        if arrivals.failure:
            raise arrivals.failure

    def _add(self, number: int, line: Line, now: float) -> Output:
        id = None
        try:
            if (content := _as_bytes(line)).strip():
                id = (event := self._reader.event(content)).call_id
                self._calls.add(event, now)
        except InputError as error:
            yield _error(id, f"line {number}: {error}")
        except RecursionError:  # in a value that was just shallow enough to parse
            yield _error(id, f"line {number}: nested too deeply")

    def _score(self, calls: list[OpenCall]) -> Output:
        heard = [call for call in calls if call.news]
        scores = self._scorer.score([(call.live, call.news) for call in heard])
        for call, scored in zip(heard, scores, strict=True):
            call.news = []
            yield from (_error(call.id, str(error)) for error in scored.refusals)
            for change in scored.changes:
                own = {**change.to_dict(), "model": scored.model}
                yield {"event": "labels", "call_id": call.id, **own}
        for call in calls:
            if call.reason:
                yield from self._result(call)

    def _result(self, call: OpenCall) -> Output:
        result = replace(call.live.result(), fields=call.reading.fields.shared())
        try:
            if whole := call.reading.whole():
                (result,) = self._model.analyze([whole])
        except InputError as error:
            yield _error(call.id, str(error))
        if result.utterances:
            (result,) = self._redaction([replace(result, id=call.id)])
            yield {"event": "result", "call_id": call.id, "reason": call.reason, **result.to_dict()}


def _as_bytes(line: Line) -> bytes:
    if isinstance(line, str):
        return line.encode(errors="surrogatepass")  # which is then refused as no UTF-8
    return line if isinstance(line, bytes) else as_json_lines([line])


def _error(id: str | int | None, cause: str) -> dict[str, Any]:
    return {"event": "error", "call_id": id, "error": cause}
