"""Runs the GPU suites and writes their results: `python -m perf.gpu [SUITE...]`."""

import argparse
import gc
import multiprocessing
import os
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor, wait
from typing import Any

import torch

from perf.gpu import kernels, network, tiles
from perf.gpu.cases import fresh_self_checks, run_once
from perf.gpu.timing import ceilings
from perf.record import write_result

USUAL = {"kernels": kernels.CASES, "inference": network.INFERENCE, "training": network.TRAINING}
SUITES = {**USUAL, "tiles": tiles.CASES}
_BYTES_A_WORKER = 6e9


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m perf.gpu")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}")
    suites = parser.parse_args().suites or list(USUAL)
    if not set(suites) <= set(SUITES):
        parser.error(f"the suites are {', '.join(SUITES)}")
    if not torch.cuda.is_available():
        parser.error("these benchmarks need a CUDA GPU")
    with fresh_self_checks():
        compile_ahead(suites)
    with fresh_self_checks():
        return int(sum(map(run_suite, suites)) > 0)


def compile_ahead(suites: list[str]) -> None:
    """Fills the compilers' caches from all cores. A case that fails here fails again below."""
    workers = min(os.cpu_count() or 1, int(torch.cuda.mem_get_info()[0] / _BYTES_A_WORKER))
    with ProcessPoolExecutor(max(workers, 1), multiprocessing.get_context("spawn")) as pool:
        slowest_first = [(suite, name) for suite in reversed(suites) for name in SUITES[suite]]
        wait([pool.submit(run_once, SUITES[suite][name]) for suite, name in slowest_first])


def run_suite(suite: str) -> int:
    """Returns how many cases failed."""
    limits = ceilings()
    print(f"\n{suite}: {torch.cuda.get_device_name()}, {limits}")
    results: dict[str, Any] = {}
    for name, build in SUITES[suite].items():
        # What the last case left, even if it failed. Freed during a capture, a graph spoils it.
        gc.collect()
        torch.cuda.empty_cache()
        torch.manual_seed(0)
        try:
            results[name] = build().measure(limits)
        except Exception:
            traceback.print_exc()
            continue
        paths = results[name]["paths"].items()
        print(f"{name}: floor {results[name]['floor_ms']:.3f} ms")
        print("   ", *(f"{k} {v['p50_ms']:.3f} (error {v['error']:.0e}) " for k, v in paths))
        write_result(f"gpu_{suite}", {"ceilings": limits, "cases": results})
    return len(SUITES[suite]) - len(results)


if __name__ == "__main__":
    sys.exit(main())
