"""Device time, from CUDA graphs, so that Python's share of a launch is left out for every path."""

from collections.abc import Callable, Mapping
from functools import partial

import torch

from perf.record import quantiles, time_paths

_ROUND_MS = 2.0


def captured(work: Callable[[], object], repeats: int = 1) -> torch.cuda.CUDAGraph:
    """Unlike `torch.cuda.graph`, this restores the current stream after a capture that fails."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):  # compiles, and lets cuDNN pick its plans
            work()
        stream.synchronize()
        torch.cuda.empty_cache()  # a capture can neither use the warm-up's memory nor free it
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin()
        try:
            for _ in range(repeats):
                work()
        finally:
            graph.capture_end()
    return graph


def elapsed_ms(work: Callable[[], object]) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end))


def time_graphs(
    paths: Mapping[str, Callable[[], object]], rounds: int = 20
) -> dict[str, dict[str, float]]:
    """Quantiles of one run of each path. The paths take turns, so that heat slows all alike."""
    graphs = {}
    for name, work in paths.items():
        once = captured(work)
        once.replay()
        repeats = max(1, min(int(_ROUND_MS / elapsed_ms(once.replay)), 20))
        graphs[name] = (captured(work, repeats) if repeats > 1 else once, repeats)
    times: dict[str, list[float]] = {name: [] for name in paths}
    for _ in range(rounds + 1):
        for name, (graph, repeats) in graphs.items():
            times[name].append(elapsed_ms(graph.replay) / repeats)
    return {name: quantiles(samples[1:]) for name, samples in times.items()}


def time_launches(
    paths: Mapping[str, Callable[[], object]], rounds: int = 30
) -> dict[str, dict[str, float]]:
    """Wall-clock quantiles, each path by itself: a short one must not find cold host caches."""

    def finished(work: Callable[[], object]) -> None:
        work()
        torch.cuda.synchronize()

    return {
        name: time_paths({name: partial(finished, work)}, rounds, warmups=5)[name]
        for name, work in paths.items()
    }


def ceilings() -> dict[str, float]:
    """What this GPU does at best, now: a large matrix product, and a large copy."""
    side = 8192
    left, right = torch.randn(2, side, side, device="cuda", dtype=torch.float16)
    source = torch.randn(2**28, device="cuda", dtype=torch.float16)
    target = torch.empty_like(source)
    times = time_graphs({"gemm": lambda: left @ right, "copy": lambda: target.copy_(source)}, 10)
    return {
        "fp16_tflops": 2 * side**3 / times["gemm"]["p50_ms"] / 1e9,
        "copy_tb_per_s": 2 * source.nbytes / times["copy"]["p50_ms"] / 1e9,
    }
