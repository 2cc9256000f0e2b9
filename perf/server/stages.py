"""Where a request's time goes, from the server's own Prometheus series."""

import re
from collections import defaultdict
from collections.abc import Callable
from statistics import fmean
from urllib.request import ProxyHandler, build_opener

from perf.server.open_loop import Run

_SERIES = re.compile(r'^(\w+)\{.*?model="(\w+)"(?:.*?stage="(\w+)")?.*\} (\S+)$', re.MULTILINE)


def with_stages(metrics: str, model: str, load: Callable[[], Run]) -> tuple[Run, dict[str, float]]:
    """The run, and mean milliseconds a request. A batch's work is shared among its requests."""
    before = totals_of(metrics, model)
    run = load()
    after = totals_of(metrics, model)
    ms = {name: 1e3 * (after[name] - before[name]) / len(run.latencies_ms) for name in after}
    return run, {
        "grpc_ms": fmean(run.latencies_ms) - ms["request"],
        "queue_ms": ms["queue"],
        "read_and_tokenize_ms": ms["read"],
        "to_and_from_network_ms": ms["network"] - ms["engine"],
        "network_ms": ms["engine"],
        "scores_and_answer_ms": ms["write"],
    }


def totals_of(metrics: str, front: str) -> dict[str, float]:
    """Seconds so far, by stage."""
    with build_opener(ProxyHandler({})).open(f"http://{metrics}/metrics") as answer:
        page = answer.read().decode()
    totals: dict[str, float] = defaultdict(float)
    for name, model, stage, value in _SERIES.findall(page):
        if name == "utterly_stage_seconds_total" and model == front:
            totals[stage] += float(value)
        elif name == "nv_inference_compute_infer_duration_us" and "_network_" in model:
            totals["engine"] += float(value) / 1e6
        elif model == front and (own := re.fullmatch(r"nv_inference_(\w+)_duration_us", name)):
            totals[own[1]] += float(value) / 1e6
    return totals
