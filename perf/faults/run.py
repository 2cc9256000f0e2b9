"""Plays a list of faults against the traffic, and counts what came of it."""

import asyncio
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from perf.faults.malformed import send_malformed
from perf.faults.service import Service
from perf.faults.traffic import Traffic
from utterly_runtime.bundle import Bundle
from utterly_runtime.calls.records import Call
from utterly_runtime.tickets.records import Ticket

FAULTS = (
    "malformed",
    "restart",
    "kill_server",
    "kill_model",
    "pause_server",
    "pause_model",
    "good_swap",
    "broken_swap",
)
_OTHER_CALLERS = 4  # of whole calls, and of tickets
_THEIR_PAUSE = 0.4


@dataclass(frozen=True)
class Workload:
    call_bundles: Sequence[Bundle]  # two, to swap between
    calls: Sequence[Call]
    ticket_bundle: Bundle
    tickets: Sequence[Ticket]
    live_calls: int
    seconds_between_updates: float


def mixed_faults(count: int, seed: int) -> list[str]:
    """Each kind about as often as any other."""
    faults = [FAULTS[index % len(FAULTS)] for index in range(count)]
    random.Random(seed).shuffle(faults)
    return faults


def play(work: Workload, faults: Sequence[str], seconds_apart: float, seed: int) -> dict[str, Any]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(
            Service(Path(scratch), work.call_bundles, work.ticket_bundle, random.Random(seed))
        ) as service,
    ):
        return asyncio.run(_play(service, work, faults, seconds_apart))


async def _play(
    service: Service, work: Workload, faults: Sequence[str], seconds_apart: float
) -> dict[str, Any]:
    traffic = Traffic(service.url, work.call_bundles, work.calls, work.ticket_bundle, work.tickets)
    callers = [(traffic.live_call, work.seconds_between_updates)] * work.live_calls
    callers += [(traffic.whole_call, _THEIR_PAUSE), (traffic.ticket, _THEIR_PAUSE)] * _OTHER_CALLERS
    malformed: Counter[str] = Counter()
    memory, start = [], time.monotonic()
    async with traffic.client, asyncio.TaskGroup() as tasks:
        for seed, (once, pause) in enumerate(callers):
            tasks.create_task(traffic.keep_calling(once, seed, pause))
        await traffic.client.models()  # a client that has never connected gives up soon
        for fault in faults:
            await asyncio.sleep(seconds_apart)
            print(f"{time.monotonic() - start:5.0f} s  {fault}", file=sys.stderr)
            if fault == "malformed":
                memory.append(service.memory_mb())
                malformed.update((await asyncio.to_thread(send_malformed, service.url))._asdict())
            else:
                await asyncio.to_thread(getattr(service, fault))
        seconds = time.monotonic() - start
        traffic.ending.set()
    quarters = np.array_split(memory, 4) if set(faults) == {"malformed"} else []
    return {
        "calls_at_once": work.live_calls,
        "seconds": seconds,
        "faults": dict(Counter(faults)),
        "restarts_by_itself": service.restarts_by_itself,
        **traffic.counts,
        "errors": dict(traffic.errors),
        "largest_score_error": traffic.largest_score_error,
        "malformed": dict(malformed),
        "peak_mb_by_quarter": [float(quarter.max()) for quarter in quarters],
    }


def has_passed(report: dict[str, Any]) -> bool:
    malformed = report["malformed"]
    harm = (malformed.get("answered"), malformed.get("neighbours_failed"))
    return not any((report["errors"], report["wrong_results"], *harm))
