"""The calls that are going on, and when each is let go, so that memory stays bounded."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from utterly_readers.calls.live_events import CallReading, Event, LiveReader, Segment
from utterly_runtime.errors import InputError
from utterly_runtime.live.call import LiveCall
from utterly_runtime.live.session import Session

Reason = Literal["end", "idle", "limit", "end_of_input"]

_BYTES_OF_A_SEGMENT = 2_000  # beside its text: its scores, and the objects that hold them
_MOST_BYTES_OF_A_CALL = 2**26
_MOST_BYTES = 2**30  # of all calls' transcripts
_ENDS_REMEMBERED = 4_096


@dataclass(eq=False)
class OpenCall:
    id: str | int
    reading: CallReading
    live: Session | LiveCall
    heard_at: float = 0.0
    news: list[Segment] = field(default_factory=list)
    reason: Reason | None = None  # why it is over
    _sizes: dict[object, int] = field(default_factory=dict)  # of its segments
    _size: int = 0

    @property
    def size(self) -> int:
        return self._size + self.reading.held

    def add(self, segment: Segment) -> None:
        size = len(segment.said.text) + len(segment.said.speaker) + _BYTES_OF_A_SEGMENT
        self._size += size - self._sizes.get(segment.said.id, 0)
        self._sizes[segment.said.id] = size
        self.news.append(segment)


class OpenCalls:
    def __init__(
        self, reader: LiveReader, start: Callable[[], Session | LiveCall], idle: float, most: int
    ) -> None:
        self._reader, self._start, self._idle, self._most = reader, start, idle, most
        self._open: OrderedDict[str, OpenCall] = OrderedDict()  # the longest idle first
        self._ended: OrderedDict[str, None] = OrderedDict()
        self._touched: dict[OpenCall, None] = {}
        self._size = 0

    def add(self, event: Event, now: float) -> None:
        if (key := str(event.call_id)) in self._ended:
            if CallReading(self._reader).feed(event.message):
                raise InputError("the event has words, and comes after its call's end")
            return
        known = self._open.get(key)
        call = known or OpenCall(event.call_id, CallReading(self._reader), self._start())
        before = call.size
        for segment in call.reading.feed(event.message):
            call.add(segment)
        self._size += call.size - before
        call.heard_at, self._open[key], self._touched[call] = now, call, None
        self._open.move_to_end(key)
        if call.reading.has_ended:
            self._let_go(call, "end")
            self._ended[key] = None
            if len(self._ended) > _ENDS_REMEMBERED:
                self._ended.popitem(last=False)
        elif call.size > _MOST_BYTES_OF_A_CALL:
            self._let_go(call, "limit")
        while len(self._open) > self._most or self._size > _MOST_BYTES:
            self._let_go(self._longest_idle, "limit")

    def seconds_to_wait(self, now: float) -> float:
        """Until a call has been idle for too long."""
        return max((self._longest_idle.heard_at if self._open else now) + self._idle - now, 0)

    def let_idle_go(self, now: float) -> None:
        while self._open and not self.seconds_to_wait(now):
            self._let_go(self._longest_idle, "idle")

    def let_all_go(self) -> None:
        while self._open:
            self._let_go(self._longest_idle, "end_of_input")

    def take_touched(self) -> list[OpenCall]:
        """Those with news, or that are over."""
        touched, self._touched = list(self._touched), {}
        return touched

    @property
    def _longest_idle(self) -> OpenCall:
        return next(iter(self._open.values()))

    def _let_go(self, call: OpenCall, reason: Reason) -> None:
        del self._open[str(call.id)]
        self._size -= call.size
        call.reason, self._touched[call] = reason, None
