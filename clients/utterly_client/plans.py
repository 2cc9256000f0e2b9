"""Work that waits, written once for threads and for asyncio.

A plan is a generator that yields what it must wait for, and returns its result.
"""

import asyncio
from collections.abc import Generator
from contextlib import closing, suppress
from time import sleep
from typing import TypeVar

import grpc

Result = TypeVar("Result")
Plan = Generator[grpc.Future | float, None, Result]  # a request in flight, or seconds to sleep


def run(plan: Plan[Result]) -> Result:
    with closing(plan):
        while True:
            try:
                awaited = next(plan)
            except StopIteration as end:
                result: Result = end.value
                return result
            if isinstance(awaited, float):
                sleep(awaited)
            else:
                awaited.exception()


async def run_async(plan: Plan[Result]) -> Result:
    with closing(plan):
        while True:
            try:
                awaited = next(plan)
            except StopIteration as end:
                result: Result = end.value
                return result
            await (asyncio.sleep(awaited) if isinstance(awaited, float) else _done(awaited))


async def _done(request: grpc.Future) -> None:
    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def wake(_: grpc.Future) -> None:
        with suppress(RuntimeError):  # an abandoned request may end after its loop has closed
            loop.call_soon_threadsafe(done.set)

    request.add_done_callback(wake)
    await done.wait()
