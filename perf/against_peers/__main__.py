"""Measures our network beside the transformers, the targets' rows first, for a set time."""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import torch

from perf.against_peers.contest import Contest
from perf.against_peers.grid import (
    MODELS,
    MODES,
    TARGET,
    WORKLOADS,
    Job,
    Mode,
    candidates,
    rehearsals,
    winners,
    workloads,
)
from perf.against_peers.meters import Bench
from perf.against_peers.pool import Pool
from perf.against_peers.sheet import Sheet
from utterly_models.devices import choose_device
from utterly_models.training.loop import has_fast_bf16

_REHEARSAL_SHARE = 0.6  # of the time, at most
_LATER_SHARE = 1 / 3  # of the time left, at most, for each workload but the target's


def main(arguments: list[str] | None = None) -> int:
    args = _parser().parse_args(arguments)
    device = choose_device(args.device)
    gpu = device.type == "cuda"
    deadline = time.monotonic() + (args.seconds or (540 if gpu else 3_600))
    sheet = Sheet(f"peers_{'gpu' if gpu else 'cpu'}{'_tiny' * args.tiny}", args.resume)
    bf16 = has_fast_bf16(device)

    def is_chosen(job: Job) -> bool:
        named = job.model in args.models and job.mode in args.modes
        return named and job.workload in args.workloads and args.paths in job.path.name

    rehearsed = list(filter(is_chosen, rehearsals(bf16))) if gpu else []
    with tempfile.TemporaryDirectory() as scratch:
        bundle = args.bundle or Path(scratch, "bundle")
        turn_seconds = args.turn_seconds or (0.06 if gpu else 0.4)
        bench = Bench(device, bundle, turn_seconds, args.tiny, args.graphs or Path(scratch))
        with closing(Pool(bench)) as pool:
            pool.start(rehearsed)
            if not bundle.exists():
                _write_bundle(bundle, bench)
            _rehearse(rehearsed, pool, sheet, _REHEARSAL_SHARE * (deadline - time.monotonic()))
            for mode, workload, jobs in _contests(sheet, gpu, bf16):
                if sheet.has_times(mode, workload):
                    continue
                share = 1 if workload == TARGET else _LATER_SHARE
                contest = Contest(pool, sheet, deadline, share, args.job_seconds)
                contest.run(j for j in jobs if is_chosen(j) and "failure" not in sheet.row(j))
                sheet.save()
            print(sheet.save())
    return int(sheet.failures > 0)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m perf.against_peers", description=__doc__)
    add = parser.add_argument
    add("--device", choices=("cpu", "cuda"), help="default: the GPU, if there is one")
    add("--seconds", type=float, help="stop after this long (default: CPU 3600, GPU 540)")
    add("--job-seconds", type=float, default=150, help="leave out a job that takes longer")
    add("--turn-seconds", type=float, help="sample for this long in a turn (CPU 0.4, GPU 0.06)")
    add("--resume", action="store_true", help="keep the workloads that have times, and add others")
    add("--models", nargs="+", choices=MODELS, default=MODELS, metavar="MODEL")
    add("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS, metavar="WORKLOAD")
    add("--modes", nargs="+", choices=MODES, default=MODES)
    add("--paths", default="", metavar="TEXT", help="only the paths with this in their name")
    add("--bundle", type=Path, help="of `small`; a random one is written there if there is none")
    add("--graphs", type=Path, metavar="FOLDER", help="keeps the peers' ONNX files between runs")
    add("--tiny", action="store_true", help="tiny models, to try the harness itself")
    return parser


def _contests(sheet: Sheet, gpu: bool, bf16: bool) -> Iterator[tuple[Mode, str, list[Job]]]:
    """Most needed first. The later ones read the earlier ones' results from the sheet."""
    for mode in MODES:
        yield mode, TARGET, candidates(mode, gpu, bf16)
    for mode in MODES:
        for workload in (name for name in workloads(mode) if name != TARGET):
            jobs = winners(sheet.rows, mode, workload, gpu, bf16)
            yield mode, workload, sorted(jobs, key=sheet.expected_seconds)


def _write_bundle(path: Path, bench: Bench) -> None:
    # Imported here, or each worker on a GPU would import it too.
    from perf.synthetic_bundle import synthetic_bundle

    if bench.gpu:
        torch.set_num_threads(1)  # the workers are starting on the other cores
    synthetic_bundle(path, "tiny" if bench.tiny else "small", graphs=not bench.gpu)


def _rehearse(rehearsed: list[Job], pool: Pool, sheet: Sheet, seconds: float) -> None:
    rows = pool.rehearse(rehearsed, seconds)
    for job in rehearsed:
        row = rows.get(job, {"failure": f"not compiled in {seconds:.0f} s"})
        sheet.say(f"rehearsed {job}: {row.get('failure', 'ready')}")
        if "failure" in row and job.path.compiled:
            sheet.add(job, row)  # not tried again, as it would hold up the rest


if __name__ == "__main__":
    sys.exit(main())
