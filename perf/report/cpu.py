"""Both models in process: against eager PyTorch, by batch size, and in memory."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from perf.report.markdown import MACS_A_TOKEN, TIMES, error, figure, latencies, ratio, table
from perf.report.results import Finding, Results, Target, target

_ENGINES = {"fp32": "onnx", "int8": "onnx-int8"}
_FLAT = 1.25  # the most that peak memory may grow, for ten times the tokens


def targets(results: Results) -> Iterator[Target]:
    calls, tickets = results["cpu_calls_small"], results["cpu_tickets"]
    yield target(
        "Text to labels, against eager fp32 one call at a time",
        f"5{TIMES} (3.3{TIMES} at the least), losing under 0.5 macro-F1",
        calls,
        partial(_against_eager, "against_one_at_a_time", 5),
    )
    yield target(
        "The same, against eager fp32 padded",
        f"10{TIMES}",
        calls,
        partial(_against_eager, "against_padded", 10),
    )
    yield target(
        "Peak memory, from a call of 25,000 tokens to one of 250,000",
        f"flat: under {_FLAT}{TIMES}",
        results["cpu_memory_small"],
        _flat,
    )
    yield target("Routing tickets, against eager padded PyTorch", f"2{TIMES}", tickets, _routing)
    yield target("Cleaning a usual ticket's text", "well under 1 ms", tickets, _cleaning)


def _against_eager(key: str, goal: float, calls: Any) -> Finding:
    precision = calls["auto"]
    row, floor = calls["paths"][_ENGINES[precision]], calls["ceilings"][precision]["floor_ms"]
    loss = "so with no loss" if precision == "fp32" else "which `auto` takes only under that loss"
    return Finding(
        f"{ratio(row[key])} in {precision}, {loss}",
        row[key] >= goal,
        f"Of {figure(row['p50_ms'])} ms, the multiply-accumulates need {figure(floor)} at this "
        f"CPU's best rate, and all but the network takes {figure(calls['host']['p50_ms'])}.",
    )


def _flat(memory: Any) -> Finding:
    peaks = [(by["25000"]["peak_mb"], by["250000"]["peak_mb"]) for by in memory["engines"].values()]
    short, long = max(peaks, key=lambda pair: pair[1] / pair[0])
    return Finding(
        f"{ratio(long / short)} on the engine that grows most",
        long / short < _FLAT,
        f"The network runs in windows. The result grows with the call: {long - short:.0f} MB more.",
    )


def _routing(tickets: Any) -> Finding:
    paths = tickets["paths"]
    best = min(row["p50_ms"] for name, row in paths.items() if name.startswith("eager"))
    return Finding(
        ratio(paths["onnx"]["against_padded"]),
        paths["onnx"]["against_padded"] >= 2,
        f"The lead comes mostly from not padding. Against eager at its best it is "
        f"{ratio(best / paths['onnx']['p50_ms'])}.",
    )


def _cleaning(tickets: Any) -> Finding:
    row = tickets["one_ticket"]["cleaning"]
    bound = f"Linear in the text; these tickets have {tickets['mean_words']:.0f} words on average."
    return Finding(f"{figure(row['p50_ms'])} ms", row["p50_ms"] < 0.5, bound)


def tables(results: Results) -> dict[str, str]:
    return {
        "cpu_calls": results.shown("cpu_calls_small", _calls),
        "cpu_memory": results.shown("cpu_memory_small", _memory),
        "cpu_tickets": results.shown("cpu_tickets", _tickets),
        "latency_cpu": results.shown("latency_cpu", _latency),
        "latency_gpu": results.shown("latency_gpu", _latency),
    }


def _calls(calls: Any) -> str:
    head = ("Path", "p10 ms", "p50 ms", "p90 ms", "Against one at a time", "Against padded")
    rows = [
        (
            name,
            *(figure(row[f"p{q}_ms"]) for q in (10, 50, 90)),
            ratio(row["against_one_at_a_time"]),
            ratio(row["against_padded"]),
            error(row["score_error"]),
        )
        for name, row in calls["paths"].items()
    ]
    floors = [
        (
            precision,
            figure(row["macs_per_token"] / 1e6),
            figure(row["macs_per_s"] / 1e9),
            figure(row["floor_ms"]),
        )
        for precision, row in calls["ceilings"].items()
    ]
    floors_head = ("Graph", MACS_A_TOKEN, "Billion a second, at best", "Floor ms")
    return "\n\n".join(
        [
            table((*head, "Largest score error"), rows),
            f"`auto` takes {calls['auto']} on this CPU. The floors come from large matrix "
            "multiplications (fp32) and convs (int8) in the same run:",
            table(floors_head, floors),
        ]
    )


def _memory(memory: Any) -> str:
    rows = [
        (engine, f"{int(tokens):,}", figure(row["peak_mb"]), figure(row["loading_peak_mb"]))
        for engine, by_length in memory["engines"].items()
        for tokens, row in by_length.items()
    ]
    return table(("Engine", "Tokens", "Peak MB", "Peak MB while loading"), rows)


def _tickets(tickets: Any) -> str:
    alone = tickets["one_ticket"]
    rows = [
        (
            name,
            figure(row["tickets_per_s"]),
            ratio(row["against_padded"]),
            *(latencies(alone[name]) if name in alone else ("", "")),
            error(row["score_error"]),
        )
        for name, row in tickets["paths"].items()
    ]
    head = ("Path", "Tickets a second", "Against padded", "Alone, p50 ms", "Alone, p99 ms")
    work = f"{tickets['tickets']:,} tickets of {tickets['mean_words']:.0f} words on average:"
    return f"{work}\n\n{table((*head, 'Largest score error'), rows)}"


def _latency(batches: Any) -> str:
    rows = [
        (
            name,
            row["precision"],
            *latencies(row),
            figure(row["calls_per_s"]),
            figure(row["tokens_per_s"]),
            error(row["score_error"]),
        )
        for name, row in batches.items()
    ]
    head = ("Batch", "Precision", "p50 ms", "p99 ms", "Calls a second", "Tokens a second")
    return table((*head, "Largest score error"), rows, words=2)
