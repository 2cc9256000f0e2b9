"""A live call as its caller sees it, over a step that runs in this process or on a server."""

import asyncio
import threading
from collections.abc import Awaitable, Callable

from utterly_runtime.calls.records import CallResult
from utterly_runtime.errors import InputError
from utterly_runtime.live.amazon import Event
from utterly_runtime.live.records import (
    LabelChange,
    SegmentId,
    StartAgainError,
    StepReply,
    StepRequest,
)
from utterly_runtime.live.session import Session


class LiveCall:
    """One call in progress. Threads may share it."""

    def __init__(self, step: Callable[[StepRequest], StepReply]) -> None:
        self._step = step
        self._session = Session()
        self._lock = threading.Lock()

    @property
    def model(self) -> str | None:
        """The id of the bundle that last scored it."""
        return self._session.model

    def update(
        self,
        *,
        id: SegmentId,
        speaker: str,
        text: str | None = None,
        start_ms: float | None = None,
        end_ms: float | None = None,
        final: bool = True,
    ) -> list[LabelChange]:
        """Adds a segment, or replaces the one with this id, and gives the labels that changed.

        A partial never replaces a final. With no `text`, a known segment keeps its words; with
        no `start_ms`, it keeps its place, and a new one goes last. `end_ms` is only passed on to
        the result.

        InputError means that a segment was refused: this one, unless the message names another
        that was waiting. After any other error the segment is kept, and the next `update`, `flush`
        or `result` scores it.
        """
        with self._lock:
            self._session.transcript.put(id, speaker, text, start_ms, end_ms, final)
        return self.flush()

    def feed(self, event: Event) -> list[LabelChange]:
        """`update`, from one of this call's Contact Lens or Call Analytics events."""
        with self._lock:
            self._session.put_event(event)
        return self.flush()

    def flush(self) -> list[LabelChange]:
        """Scores what a failed update left, and gives the changes not yet reported."""
        with self._lock:
            self._catch_up()
            return self._session.changes()

    def result(self) -> CallResult:
        """What `analyze` would give for the transcript as it now stands."""
        with self._lock:
            self._catch_up()
            return self._session.result()

    def settled(self) -> list[SegmentId]:
        """The ids of the leading segments whose scores no later word or partial can move."""
        with self._lock:
            self._catch_up()
            return self._session.settled()

    def _catch_up(self) -> None:
        self._session.begin()
        while request := self._session.next_request():
            try:
                self._session.accept(request, self._step(request))
            except (InputError, StartAgainError) as error:
                self._session.refuse(request, error)


class AsyncLiveCall:
    """`LiveCall` for asyncio. Updates that come while one is in flight are sent together."""

    def __init__(self, step: Callable[[StepRequest], Awaitable[StepReply]]) -> None:
        self._step = step
        self._session = Session()
        self._lock = asyncio.Lock()

    @property
    def model(self) -> str | None:
        """The id of the bundle that last scored it."""
        return self._session.model

    async def update(
        self,
        *,
        id: SegmentId,
        speaker: str,
        text: str | None = None,
        start_ms: float | None = None,
        end_ms: float | None = None,
        final: bool = True,
    ) -> list[LabelChange]:
        """As `LiveCall.update`. An update that is cancelled while it waits keeps its segment."""
        self._session.transcript.put(id, speaker, text, start_ms, end_ms, final)
        return await self.flush()

    async def feed(self, event: Event) -> list[LabelChange]:
        """`update`, from one of this call's Contact Lens or Call Analytics events."""
        self._session.put_event(event)
        return await self.flush()

    async def flush(self) -> list[LabelChange]:
        """Scores what a failed update left, and gives the changes not yet reported."""
        async with self._lock:
            await self._catch_up()
            return self._session.changes()

    async def result(self) -> CallResult:
        """What `analyze` would give for the transcript as it now stands."""
        async with self._lock:
            await self._catch_up()
            return self._session.result()

    async def settled(self) -> list[SegmentId]:
        """The ids of the leading segments whose scores no later word or partial can move."""
        async with self._lock:
            await self._catch_up()
            return self._session.settled()

    async def _catch_up(self) -> None:
        self._session.begin()
        while request := self._session.next_request():
            try:
                self._session.accept(request, await self._step(request))
            except (InputError, StartAgainError) as error:
                self._session.refuse(request, error)
