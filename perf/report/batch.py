"""Files in, a file out."""

from collections.abc import Iterator
from typing import Any

from perf.report.markdown import TIMES, figure, ratio, table
from perf.report.results import Finding, Results, Target, target


def targets(results: Results) -> Iterator[Target]:
    goal = f"at most 10{TIMES} the time and memory"
    yield target("Ten times the input, from files to a file", goal, results["batch"], _linear)


def tables(results: Results) -> dict[str, str]:
    return {"batch": results.shown("batch", _table)}


def _growth(case: Any, key: str) -> float:
    return float(case["tenfold"][key] / case["usual"][key])


def _linear(cases: Any) -> Finding:
    time, memory = (max(_growth(c, key) for c in cases.values()) for key in ("time_ms", "peak_mb"))
    return Finding(
        f"at worst {ratio(time)} the time and {ratio(memory)} the memory",
        max(time, memory) <= 10,
        "Each record is read and scored once, so 10 is the expected ratio of times.",
    )


def _table(cases: Any) -> str:
    rows = (
        (
            name,
            f"{case['size']:,} {case['unit']}",
            *(figure(case[size]["time_ms"] / 1e3) for size in ("usual", "tenfold")),
            ratio(_growth(case, "time_ms")),
            *(figure(case[size]["peak_mb"]) for size in ("usual", "tenfold")),
        )
        for name, case in cases.items()
    )
    tenfold = f"At 10{TIMES}"
    return table(
        ("Input and output", "Size", "Seconds", tenfold, "Ratio", "Peak MiB", tenfold), rows
    )
