"""Good callers, with the client's default settings. Each result is held to the bundle's."""

import asyncio
import random
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import utterly
from perf.live.recogniser import messy_updates
from perf.scores import score_error
from utterly_client import AsyncClient, UtterlyError
from utterly_runtime.bundle import Bundle
from utterly_runtime.calls.records import Call, CallResult, Utterance
from utterly_runtime.live.records import SegmentId
from utterly_runtime.tickets.records import Ticket

TOLERANCE = 1e-4  # of a score, in fp32


class Traffic:
    def __init__(
        self,
        url: str,
        call_bundles: Sequence[Bundle],
        calls: Sequence[Call],
        ticket_bundle: Bundle,
        tickets: Sequence[Ticket],
    ) -> None:
        self.client = AsyncClient(url)
        self._calls, self._tickets = calls, tickets
        self._models = {own.id: utterly.load(own.path, "onnx", threads=1) for own in call_bundles}
        self._expected = {id: model.analyze(calls) for id, model in self._models.items()}
        self._routes = utterly.load(ticket_bundle.path, "onnx").route(tickets)
        self.counts: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()
        self.largest_score_error = 0.0
        self.ending = asyncio.Event()

    async def keep_calling(
        self, once: Callable[[random.Random, float], Awaitable[None]], seed: int, pause: float
    ) -> None:
        """`pause` is the mean of the seconds between a caller's requests."""
        rng = random.Random(seed)
        while not self.ending.is_set():
            try:
                await once(rng, pause)
            except UtterlyError as error:
                self.errors[f"{type(error).__name__}: {error}"] += 1

    async def live_call(self, rng: random.Random, pause: float) -> None:
        """It knows its labels only by their events. The end of the run cuts it short."""
        index, live = rng.randrange(len(self._calls)), self.client.live()
        labels: dict[SegmentId | None, set[str]] = {}
        events_were_sound = True
        for update in messy_updates(self._calls[index].utterances, rng):
            await self._pause(rng, pause)
            if is_cut := self.ending.is_set():
                break
            for change in await live.update(**update):
                before, after = labels.get(change.id, set()), set(change.labels)
                told = set(change.added), set(change.removed)
                events_were_sound &= before != after and told == (after - before, before - after)
                labels[change.id] = after
            self.counts["updates"] += 1
        if not (result := await live.result()).utterances:
            return
        if is_cut:
            heard = Call(tuple(Utterance(said.speaker, said.text) for said in result.utterances))
            error = score_error(result, *self._models[result.model or ""].analyze([heard]))
        else:
            known = [
                labels.get(None),
                *(labels.get(f"s{n}") for n in range(len(result.utterances))),
            ]
            final = [result.labels, *(said.labels for said in result.utterances)]
            events_were_sound &= [own or set() for own in known] == list(map(set, final))
            error = self._error(result, index)
        self._count("live_calls", error if events_were_sound else float("inf"))

    async def whole_call(self, rng: random.Random, pause: float) -> None:
        await self._pause(rng, pause)
        (result,) = await self.client.analyze(
            [self._calls[index := rng.randrange(len(self._calls))]]
        )
        self._count("whole_calls", self._error(result, index))

    async def ticket(self, rng: random.Random, pause: float) -> None:
        await self._pause(rng, pause)
        index = rng.randrange(len(self._tickets))
        (result,), own = await self.client.route([self._tickets[index]]), self._routes[index]
        pairs = zip(result.topics, own.topics, strict=True)
        error = max(abs(a.score - b.score) if a.label == b.label else 1.0 for a, b in pairs)
        self._count("tickets", error)

    def _error(self, result: CallResult, index: int) -> float:
        return score_error(result, self._expected[result.model or ""][index])

    def _count(self, what: str, error: float) -> None:
        self.counts.update({what: 1, "wrong_results": int(not error <= TOLERANCE)})
        self.largest_score_error = max(self.largest_score_error, error)

    async def _pause(self, rng: random.Random, mean: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.ending.wait(), rng.uniform(0, 2 * mean))
