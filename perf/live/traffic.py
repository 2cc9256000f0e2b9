"""What the load run sends: live calls as a speech recogniser gives them, and bad requests."""

import asyncio
import base64
import random
from itertools import count

from perf.live.recogniser import Update, messy_updates
from utterly_client import AsyncClient, InputError
from utterly_client.plans import run_async
from utterly_client.requests import Requester
from utterly_runtime import wire
from utterly_runtime.calls.records import Call, CallResult
from utterly_runtime.live.records import SegmentId, StepReply
from utterly_runtime.wire.calls import decode_step_reply

_UPDATES_A_BAD_REQUEST = 19  # so one in twenty is bad
_SECONDS_BETWEEN_PARTIALS = 0.2

_SOUND = {"state": [b""], "speaker": [b"agent"], "text": [b"hello"]}
_FAULTS: list[dict[str, list[bytes]]] = [
    {"text": [b"caf\xe9"]},
    {"text": [b"hello", b"again"]},
    {"state": [b"\x80\x04not a state"]},
    {"state": [base64.b64encode(random.Random(0).randbytes(3_000))]},
    {"text": [b"x" * (wire.Limits().bytes + 1)]},
]


class Traffic:
    """What all callers share: the connections, and the counts."""

    def __init__(self, url: str, *, timeout: float) -> None:
        # Every retry that time allows, as a loaded machine may be slow to restart a server.
        self.client = AsyncClient(url, timeout=timeout, retries=10**9)
        self._raw = Requester(
            url, timeout=timeout, retries=10**9, in_flight=1, tls=None, metadata={}
        )
        self.updates = self.bad_requests = self.bad_requests_answered = 0

    async def count_update(self) -> None:
        self.updates += 1
        if self.updates % _UPDATES_A_BAD_REQUEST == 0:
            self.bad_requests += 1
            try:
                await self._step(_SOUND | _FAULTS[self.bad_requests % len(_FAULTS)])
            except InputError:
                return
            self.bad_requests_answered += 1

    async def served_model(self) -> str:
        return (await self._step(_SOUND)).result.predicted.model or ""

    async def _step(self, tensors: wire.Tensors) -> StepReply:
        request = wire.Request(tensors)
        return await run_async(self._raw.one(wire.CALLS_LIVE, request, decode_step_reply))

    def close(self) -> None:
        asyncio.run(self.client.close())
        self._raw.close()


class Caller:
    """Plays one call, catches no error, and knows its labels only by their events."""

    def __init__(self, traffic: Traffic, call: Call, rng: random.Random) -> None:
        self._traffic = traffic
        self._live = traffic.client.live()
        self._updates = messy_updates(call.utterances, rng)
        self._labels: dict[SegmentId | None, set[str]] = {}
        self._events_were_sound = True

    async def talk(self, faults_are_over: asyncio.Event) -> CallResult:
        """A third of the way in, it stays on one segment's partials until the faults are over."""
        third = len(self._updates) // 3
        for update in self._updates[:third]:
            await self._send(update)
        heard = {update["id"] for update in self._updates[:third]}
        unheard = next(update for update in self._updates if update["id"] not in heard)
        for words in count():
            if faults_are_over.is_set():
                break
            await self._send(unheard | {"text": "uh " * (words % 5), "final": False})
            await asyncio.sleep(_SECONDS_BETWEEN_PARTIALS)
        for update in self._updates[third:]:
            await self._send(update)
        return await self._live.result()

    async def _send(self, update: Update) -> None:
        for change in await self._live.update(**update):
            before, after = self._labels.get(change.id, set()), set(change.labels)
            told = set(change.added), set(change.removed)
            self._events_were_sound &= before != after and told == (after - before, before - after)
            self._labels[change.id] = after
        await self._traffic.count_update()

    def events_add_up_to(self, result: CallResult) -> bool:
        """No event repeated or skipped a change."""
        known = [self._labels.get(f"s{index}", set()) for index in range(len(result.utterances))]
        return (
            self._events_were_sound
            and self._labels.get(None, set()) == set(result.labels)
            and known == [set(utterance.labels) for utterance in result.utterances]
        )
