"""What runs inside a worker: it opens jobs, gives them their turns, and closes them."""

import gc
import traceback
from multiprocessing.connection import Connection

import torch
import transformers

from perf.against_peers import our_loop, ours, theirs, theirs_onnx
from perf.against_peers.grid import GRAPHS, LOOP, OURS, TARGET, WORKLOADS, Job, Row
from perf.against_peers.meters import Bench, Trial, give_back_memory, time_laps


def serve(pipe: Connection) -> None:
    transformers.logging.set_verbosity_error()
    gc.freeze()  # every job collects garbage, and need not walk the imports each time
    trials = Trials()
    while True:
        order, job, bench = pipe.recv()
        try:
            row = getattr(trials, order)(job, bench)
        except Exception as error:
            traceback.print_exc(limit=-6)
            reason = str(error).strip().partition("\n")[0].partition(". ")[0]
            row = {"failure": f"{type(error).__name__}: {reason}"}
        if bench.gpu:
            torch.rand(1, device=bench.device).item()  # ends this process if CUDA is left unusable
        # For the other models, which are loaded too. Training's activations would fill the host.
        if order != "turn" or (job.mode == "training" and not bench.gpu):
            give_back_memory(bench.gpu)
        pipe.send(row)


class Trials:
    """The open jobs. Each method is an order that the pool can give."""

    def __init__(self) -> None:
        self._open: dict[Job, Trial] = {}

    def open(self, job: Job, bench: Bench) -> Row:
        """Loads the job and runs it. That warms it up, and gives a rough time and the peak."""
        trial = self._open[job] = _trial(job, bench)
        milliseconds = time_laps(trial.work, bench, warmups=int(bench.gpu))
        row = {"peak_mb": trial.memory.peak_mb, "precision": job.path.precision}
        checked = trial.check() if job.workload == TARGET else {}
        return {"rough_ms": min(milliseconds), **row, **checked}

    def rehearse(self, job: Job, bench: Bench) -> Row:
        try:
            return self.open(job, bench)
        finally:
            self.close(job, bench)

    def turn(self, job: Job, bench: Bench) -> Row:
        if job not in self._open:
            self._open[job] = _trial(job, bench)
            self._open[job].work()
        return {"milliseconds": time_laps(self._open[job].work, bench, warmups=0)}

    def close(self, job: Job, _: Bench) -> Row:
        if job in self._open:
            self._open.pop(job).close()
        return {}


def _trial(job: Job, bench: Bench) -> Trial:
    given = (job.path, WORKLOADS[job.workload], bench)
    if job.model == OURS:
        if job.mode == "inference":
            return ours.inference(*given)
        return our_loop.training(*given) if job.path.kind == LOOP else ours.training(*given)
    if job.mode == "training":
        return theirs.training(job.model, *given)
    if job.path.kind in GRAPHS:
        return theirs_onnx.inference(job.model, *given)
    return theirs.inference(job.model, *given)
