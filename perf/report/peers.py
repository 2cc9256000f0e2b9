"""Our network against the transformers."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from perf.against_peers.grid import (
    FIVE,
    MINILM,
    MODELS,
    MODES,
    OURS,
    PAPERS_FOUR,
    TARGET,
    Mode,
    Row,
    Rows,
    paths,
    workloads,
)
from perf.report.markdown import MACS_A_TOKEN, NONE, TIMES, error, figure, latencies, ratio, table
from perf.report.results import Finding, Results, Target

DEVICES = ("CPU", "GPU")

_TRAINING_BYTES = 16  # a parameter: its value, its gradient and AdamW's two moments


@dataclass(frozen=True)
class Contest:
    """All the models in one mode, on one workload."""

    paths: Mapping[str, Mapping[str, Row]]  # by model, then by path

    @classmethod
    def of(cls, rows: Rows, mode: str, workload: str = TARGET) -> "Contest":
        return cls(rows.get(mode, {}).get(workload, {}))

    def best(self, key: str = "p50_ms", precision: str | None = None) -> dict[str, float]:
        """Each model's least figure. A model with none is left out."""
        figures = {
            model: [
                row[key]
                for row in self.paths.get(model, {}).values()
                if key in row and precision in (None, row["precision"])
            ]
            for model in MODELS
        }
        return {model: min(values) for model, values in figures.items() if values}


def _lead(
    best: Mapping[str, float], over: Sequence[str], pick: Callable[[list[float]], float]
) -> float | None:
    """None unless every one of them was measured."""
    if not all(model in best for model in (OURS, *over)):
        return None
    return pick([best[model] for model in over]) / best[OURS]


def targets(results: Results, device: str) -> Iterator[Target]:
    rows = results[f"peers_{device.lower()}"]
    inference, training = Contest.of(rows, "inference"), Contest.of(rows, "training")
    macs = inference.best("macs_per_token")
    direct = (macs, "our direct convs")
    served = direct
    if device == "CPU" and (calls := results["cpu_calls_small"]):
        int8_won = inference.best(precision="int8").get(OURS) == inference.best().get(OURS)
        precision = "int8" if int8_won else "fp32"
        graph = calls["ceilings"][precision]["macs_per_token"]
        served = (macs | {OURS: graph}, f"our {precision} graph, the faster on that CPU")

    def speed(contest: Contest, over: Sequence[str], goal: float) -> Finding | None:
        pick = fmean if over == PAPERS_FOUR else min
        whose = "Its" if len(over) == 1 else "Their" if pick is fmean else "The smallest's"
        if (lead := _lead(contest.best(), over, pick)) is None:
            return None
        counts, ours = served if contest is inference else direct
        work = _lead(counts, over, pick)
        bound = NONE
        if work:
            bound = f"{whose} linear layers have {ratio(work)} the multiply-accumulates of {ours}."
        return Finding(ratio(lead), lead >= goal, bound)

    four = "against the average of the paper's four"
    yield Target(f"Inference, {four}", f"25{TIMES}", speed(inference, PAPERS_FOUR, 25))
    yield Target("Inference, against the fastest of five", f"10{TIMES}", speed(inference, FIVE, 10))
    yield Target("Inference, against MiniLM in windows", "faster", speed(inference, [MINILM], 1))
    yield Target(f"Training, {four}", f"8{TIMES}", speed(training, PAPERS_FOUR, 8))
    yield Target(f"Memory in training, {four}", "85% less", _memory(training, inference))


def _memory(training: Contest, inference: Contest) -> Finding | None:
    peaks, parameters = training.best("peak_mb"), inference.best("parameters")
    if (lead := _lead(peaks, PAPERS_FOUR, fmean)) is None:
        return None
    bound = NONE
    if OURS in parameters:
        state = _TRAINING_BYTES * parameters[OURS] / 1e6
        bound = (
            f"Weights, gradients and AdamW's moments are {figure(state)} of our "
            f"{figure(peaks[OURS])} MB, which alone is {state / peaks[OURS] / lead:.0%} of theirs."
        )
    return Finding(_less(lead), 1 - 1 / lead >= 0.85, bound)


def _less(lead: float) -> str:
    return f"{abs(1 - 1 / lead):.0%} {'less' if lead >= 1 else 'more'}"


def tables(results: Results) -> dict[str, str]:
    shown = {
        f"peers_{device}": results.shown(f"peers_{device}", partial(_device, gpu=device == "gpu"))
        for device in map(str.lower, DEVICES)
    }
    sized = "peers_cpu" if results["peers_cpu"] else "peers_gpu"
    return shown | {"peer_sizes": results.shown(sized, _sizes), "spread": _spread(results)}


def _spread(results: Results) -> str:
    """Several programs time nearly the same work, which shows how far to trust a ratio."""
    calls, latency = results["cpu_calls_small"], results["latency_cpu"].get(TARGET)
    contest = Contest.of(results["peers_cpu"], "inference").best()
    if not (calls and latency and OURS in contest):
        return ""
    first = min(row["p50_ms"] for name, row in calls["paths"].items() if name.startswith("onnx"))
    others = {"latency_cpu": latency["p50_ms"], "peers_cpu": contest[OURS]}
    times = [first, *(t for n, t in others.items() if results.same_machine(n, "cpu_calls_small"))]
    if len(times) == 1:
        return ""
    return (
        f"On one machine, {len(times)} of these programs time our CPU engine on 8 calls, at "
        f"{figure(min(times))} to {figure(max(times))} ms. Allow at least such a spread between "
        "any two figures whose paths did not take turns."
    )


def _sizes(rows: Rows) -> str:
    contest = Contest.of(rows, "inference")
    parameters, macs = contest.best("parameters"), contest.best("macs_per_token")
    return table(
        ("Model", "Million parameters", MACS_A_TOKEN),
        [(m, figure(count / 1e6), figure(macs[m] / 1e6)) for m, count in parameters.items()],
    )


def _device(rows: Rows, gpu: bool) -> str:
    parts = [
        _summary(rows),
        "Inference on 8 calls:",
        _paths(rows, "inference", gpu),
        "A training step on 8 calls:",
        _paths(rows, "training", gpu),
    ]
    for mode in MODES:
        contests = {name: Contest.of(rows, mode, name) for name in workloads(mode)}
        ran = {name: contest for name, contest in contests.items() if contest.best()}
        if len(ran) > 1:
            parts += [
                f"{mode.capitalize()} on each workload, as p50 ms / peak MB:",
                table(("Workload", *MODELS), [(name, *_cells(c)) for name, c in ran.items()]),
            ]
        if left_out := [name for name in contests if name not in ran]:
            parts.append(f"{mode.capitalize()} was not measured on {'; '.join(left_out)}.")
    return "\n\n".join(parts)


def _summary(rows: Rows) -> str:
    inference, training = Contest.of(rows, "inference"), Contest.of(rows, "training")
    ours = inference.paths.get(OURS, {}).values()
    precisions = sorted({row["precision"] for row in ours if "precision" in row})
    lines = [
        ("Inference, best against best", inference.best(), ratio),
        *((f"Inference, all in {p}", inference.best(precision=p), ratio) for p in precisions),
        ("Memory at inference, best against best", inference.best("peak_mb"), _less),
        *(
            (f"Memory at inference, all in {p}", inference.best("peak_mb", p), _less)
            for p in precisions
        ),
        ("Training", training.best(), ratio),
        ("Memory in training", training.best("peak_mb"), _less),
    ]

    def cells(best: Mapping[str, float], show: Callable[[float], str]) -> list[str]:
        lead = partial(_lead, best)
        leads = (lead(PAPERS_FOUR, fmean), lead(FIVE, min), lead([MINILM], min))
        return [NONE if value is None else show(value) for value in leads]

    head = (
        "Our lead on 8 calls",
        "Over the average of the four",
        "Over the best of all five",
        "Over MiniLM",
    )
    return table(head, [(name, *cells(best, show)) for name, best, show in lines])


def _paths(rows: Rows, mode: Mode, gpu: bool) -> str:
    contest, unit = Contest.of(rows, mode), "tokens" if mode == "inference" else "steps"

    def cells(row: Row) -> tuple[object, ...]:
        if "failure" in row:
            return (f"failed: {row['failure']}", *[NONE] * 5)
        if "p50_ms" not in row:
            return ("screened out", *[NONE] * 3, figure(row["peak_mb"]), error(row.get("error")))
        figures = (figure(row[f"{unit}_per_s"]), figure(row["peak_mb"]), error(row.get("error")))
        return (*latencies(row), row["samples"], *figures)

    lines = [
        (model, name, *cells(row))
        for model in MODELS
        for name, row in sorted(contest.paths.get(model, {}).items(), key=_fastest_first)
    ]
    head = ("Model", "Path", "p50 ms", "p99 ms", "Samples", f"{unit.capitalize()} a second")
    bf16 = gpu or bool(contest.best(precision="bf16"))
    not_run = [
        f"{model} ({path.name})"
        for model in MODELS
        for path in paths(model, mode, gpu, bf16)
        if path.name not in contest.paths.get(model, {})
    ]
    note = f"\n\nNot run, and a peer's path among these could lower a lead: {'; '.join(not_run)}."
    return table((*head, "Peak MB", "Error"), lines, words=2) + (note if not_run else "")


def _fastest_first(path: tuple[str, Row]) -> float:
    return float(path[1].get("p50_ms", math.inf))


def _cells(contest: Contest) -> Iterator[str]:
    for model in MODELS:
        ran = [row for row in contest.paths.get(model, {}).values() if "p50_ms" in row]
        row = min(ran, key=lambda row: row["p50_ms"], default=None)
        absent = "failed" if contest.paths.get(model) else NONE
        yield f"{figure(row['p50_ms'])} / {figure(row['peak_mb'])}" if row else absent
