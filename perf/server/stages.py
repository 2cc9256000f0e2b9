"""Where a request's time goes, from the server's own Prometheus series."""

import re
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from http.client import HTTPException
from statistics import fmean
from urllib.request import ProxyHandler, build_opener

from perf.server.open_loop import Run
from utterly_runtime.errors import InputError
from utterly_runtime.wire import front_name

_SERIES = re.compile(r'^(\w+)\{.*?model="(\w+)"(?:.*?stage="(\w+)")?.*\} (\S+)$', re.MULTILINE)
_TIMEOUT_SECONDS = 10
_COUNTING_SECONDS = 0.1  # the server counts a request just after it has answered it


def with_stages(metrics: str, model: str, load: Callable[[], Run]) -> tuple[Run, dict[str, float]]:
    """The run, and mean milliseconds a request. A batch's work is shared among its requests.

    The series are one replica's, and count every caller, so the means are over its own count.
    """
    before = totals_of(metrics, model)
    run = load()
    time.sleep(_COUNTING_SECONDS)
    after = totals_of(metrics, model)
    counted, answered = after["count"] - before["count"], len(run.latencies_ms)
    if counted != answered:
        print(
            f"{metrics} counted {counted:.0f} requests while this run had {answered} answered: "
            "its stages are of other traffic too, or of another replica",
            file=sys.stderr,
        )
    if counted <= 0:
        return run, {}
    ms = defaultdict(float, {name: 1e3 * (after[name] - before[name]) / counted for name in after})
    return run, {
        "grpc_ms": fmean(run.latencies_ms) - ms["request"],
        "queue_ms": ms["queue"],
        "read_and_tokenize_ms": ms["read"],
        "to_and_from_network_ms": ms["network"] - ms["engine"],
        "network_ms": ms["engine"],
        "scores_and_answer_ms": ms["write"],
    }


def totals_of(metrics: str, front: str) -> dict[str, float]:
    """Seconds so far, by stage, and the `count` of answered requests."""
    totals: dict[str, float] = defaultdict(float)
    series = _SERIES.findall(_page(metrics))
    has_front = any(model == front_name(front) for _, model, _, _ in series)
    batched = front_name(front) if has_front else front
    for name, model, stage, value in series:
        if name == "utterly_stage_seconds_total" and model == front:
            totals[stage] += float(value)
        elif name == "nv_inference_request_success" and model == batched:
            totals["count"] += float(value)
        elif name == "nv_inference_compute_infer_duration_us" and "calls_network_" in model:
            totals["engine"] += float(value) / 1e6
        elif model == batched and (own := re.fullmatch(r"nv_inference_(\w+)_duration_us", name)):
            totals[own[1]] += float(value) / 1e6
    if "count" not in totals:
        raise InputError(f"the metrics at {metrics} have no model '{front}'")
    return totals


def _page(metrics: str) -> str:
    if "/" in metrics:
        raise InputError("give the metrics as HOST:PORT, with no scheme, as in localhost:8002")
    opener = build_opener(ProxyHandler({}))
    try:
        with opener.open(f"http://{metrics}/metrics", timeout=_TIMEOUT_SECONDS) as answer:
            return str(answer.read().decode())
    except (OSError, HTTPException, ValueError) as error:
        cause = getattr(error, "reason", None) or type(error).__name__
        raise InputError(f"cannot read metrics at {metrics} ({cause}): is it that port?") from None
