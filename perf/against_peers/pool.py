"""Runs each job outside the main process, so that a crash or a hang loses that job alone."""

import multiprocessing
import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any, Literal

from perf.against_peers.grid import Job, Row
from perf.against_peers.meters import Bench

_PRELOADED = ["perf.against_peers.worker", "performer_pytorch", "torch._dynamo"]
_CLOSING_SECONDS = 30

Order = Literal["open", "rehearse", "turn", "close"]  # the methods of `worker.Trials`


class Pool:
    """On a CPU every job gets a fresh process, whose peak memory is then the job's own.

    On a GPU the processes are kept, and with them what they have compiled. An order whose time
    runs out gives an empty row.
    """

    def __init__(self, bench: Bench) -> None:
        # For the workers. Without huge pages, a peer on a CPU loses a tenth to page faults.
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
        self.bench = bench
        self._kept: dict[object, _Worker] = {}

    def start(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            self._worker(job)

    def rehearse(self, jobs: Sequence[Job], seconds: float) -> dict[Job, Row]:
        """Has all workers compile side by side, before any timing. The rows' times mean nothing.

        The jobs of a worker that is not ready in time have no row.
        """
        deadline, rows = time.monotonic() + seconds, {}
        workers = {job: self._worker(job) for job in jobs}
        for job, worker in workers.items():
            worker.send("rehearse", job, replace(self.bench, seconds=0))
        for job, worker in workers.items():
            if not worker.stopped and (row := worker.receive(deadline - time.monotonic())):
                rows[job] = row
        self.start(jobs)  # in place of any that were stopped
        return rows

    def open(self, job: Job, seconds: float) -> Row:
        """On a GPU the job is closed until its first turn, as the next one may need the memory."""
        return self._ask("rehearse" if self.bench.gpu else "open", job, seconds)

    def turn(self, job: Job, seconds: float) -> Row:
        return self._ask("turn", job, seconds)

    def close_job(self, job: Job) -> None:
        if not self.bench.gpu:
            self._kept.pop(job).stop()
        elif not self._kept[job.worker].stopped:
            self._ask("close", job, _CLOSING_SECONDS)

    def close(self) -> None:
        for worker in self._kept.values():
            worker.stop()

    def _ask(self, order: Order, job: Job, seconds: float) -> Row:
        worker = self._worker(job)
        worker.send(order, job, self.bench)
        return worker.receive(seconds)

    def _worker(self, job: Job) -> "_Worker":
        key = job.worker if self.bench.gpu else job
        if key not in self._kept or self._kept[key].stopped:
            self._kept[key] = _Worker(self.bench.gpu)
        return self._kept[key]


class _Worker:
    def __init__(self, gpu: bool) -> None:
        # A forked process skips seconds of imports, but may not be able to start CUDA.
        context: Any = multiprocessing.get_context("spawn" if gpu else "forkserver")
        context.set_forkserver_preload(_PRELOADED)
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end,), daemon=True)
        self._process.start()
        far_end.close()
        self.stopped = False

    def send(self, order: Order, job: Job, bench: Bench) -> None:
        with suppress(ConnectionError):  # it has ended, which `receive` reports
            self._pipe.send((order, job, bench))

    def receive(self, seconds: float) -> Row:
        row = {}
        try:
            if self._pipe.poll(max(seconds, 0)):
                return dict(self._pipe.recv())
        except (EOFError, ConnectionError):
            self._process.join(1)
            row = {"failure": f"its process ended with status {self._process.exitcode}"}
        self.stop()
        return row

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.stopped = True


def _serve(pipe: Connection) -> None:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # the other cores have workers of their own
    from perf.against_peers.worker import serve  # here, or the main process would import it too

    serve(pipe)
