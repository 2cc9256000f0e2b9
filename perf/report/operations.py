"""The server through faults, and with several models."""

from collections.abc import Iterator
from typing import Any

from perf.report.markdown import NONE, error, figure, ratio, table
from perf.report.results import Finding, Results, Target, target

_RUNS = {"server_faults": "Mixed faults", "server_endurance": "One server throughout"}


def targets(results: Results) -> Iterator[Target]:
    faults, endurance = (results[name] for name in _RUNS)
    yield target("2,000 live calls through 20 mixed faults", "no error", faults, _survived)
    yield target("The same callers for an hour", "memory flat", endurance, _flat)
    yield target(
        "Our client's throughput, against a front with no isolation",
        "90%",
        results["server_isolation"],
        _isolated,
    )
    yield target(
        "A busy model beside ten idle ones, against alone",
        "90%",
        results["server_neighbours"],
        _neighboured,
    )


def _survived(run: Any) -> Finding:
    return Finding(
        f"{sum(run['errors'].values())} errors, {run['wrong_results']} wrong",
        run["passed"] and run["calls_at_once"] >= 2_000 and sum(run["faults"].values()) >= 20,
        "The server keeps no state of a call, and the clients retry.",
    )


def _flat(run: Any) -> Finding:
    _, second, _, last = run["peak_mb_by_quarter"]
    return Finding(
        f"{ratio(last / second)} from the second quarter to the last",
        run["passed"] and run["seconds"] >= 3_600,
        "The pools and the token caches are bounded.",
    )


def _isolated(isolation: Any) -> Finding:
    share = isolation["paths"]["Our client"]["share_of_unguarded"]
    return Finding(f"{share:.0%}", share >= 0.9, "Our clients call a front, and skip the gate.")


def _neighboured(run: Any) -> Finding:
    return Finding(
        f"{run['share_of_alone']:.0%}; each adds {figure(run['mb_for_each_model'])} MiB",
        run["share_of_alone"] >= 0.9 and run["idle_models"] >= 10,
        "A call model has five processes, whose health checks and threads wake while it idles.",
    )


def tables(results: Results) -> dict[str, str]:
    runs = {title: results[name] for name, title in _RUNS.items() if results[name]}
    return {
        "server_faults": _faults(runs) if runs else "Not measured.",
        "server_isolation": results.shown("server_isolation", _isolation),
    }


def _faults(runs: dict[str, Any]) -> str:
    columns = [_column(run) for run in runs.values()]
    return table(("", *runs), [(row, *(own[row] for own in columns)) for row in columns[0]])


def _column(run: Any) -> dict[str, object]:
    counted = ("updates", "live_calls", "whole_calls", "tickets", "wrong_results")
    return {
        "Minutes": figure(run["seconds"] / 60),
        "Live calls at once": f"{run['calls_at_once']:,}",
        "Mean seconds between a call's updates": figure(run["seconds_between_updates"]),
        "Faults": sum(run["faults"].values()),
        "Restarts that the server made by itself": run["restarts_by_itself"],
        **{name.replace("_", " ").capitalize(): f"{run[name]:,}" for name in counted},
        "Errors at good callers": sum(run["errors"].values()),
        "Largest score error": error(run["largest_score_error"]),
        "Malformed requests": f"{run['malformed']['sent']:,}",
        "Their neighbours that failed": run["malformed"]["neighbours_failed"],
        "Peak MiB, by quarter": ", ".join(map(figure, run["peak_mb_by_quarter"])) or NONE,
    }


def _isolation(isolation: Any) -> str:
    rows = [
        (
            name,
            figure(row["calls_per_s"]),
            f"{row['share_of_unguarded']:.0%}",
        )
        for name, row in isolation["paths"].items()
    ]
    head = (f"Calls of {figure(isolation['tokens_a_call'])} tokens", "A second", "Of the first")
    return table(head, rows)
