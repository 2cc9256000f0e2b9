"""Times `utterly drift` on a million results in each form, beside Python's own JSON parser."""

import argparse
import json
import math
import resource
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import utterly
from perf.record import write_result
from utterly.monitoring.copies import add_profile


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m perf.drift.reading", description=__doc__)
    parser.add_argument("model", type=Path, metavar="BUNDLE")
    parser.add_argument("calls", type=Path, help="their results are read again and again")
    parser.add_argument("--results", type=int, default=1_000_000)
    args = parser.parse_args(argv)
    results: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as scratch:
        add_profile(utterly.load(args.model), args.calls, Path(scratch, "bundle"))
        model = utterly.load(Path(scratch, "bundle"))
        for form in ("csv", "parquet", "jsonl"):
            count = utterly.analyze_files(
                model, args.calls, out := Path(scratch, f"out.{form}")
            ).labelled
            before, start = _peak_mb(), time.process_time()
            read = utterly.drift(model, [out] * math.ceil(args.results / count)).results
            results[form] = {
                "results": read,
                "bytes_a_result": out.stat().st_size / count,
                "cpu_seconds_a_million": 1e6 * (time.process_time() - start) / read,
                "peak_growth_mb": _peak_mb() - before,
            }
        start = time.process_time()
        with out.open(encoding="utf-8") as lines:
            count = sum(1 for _ in map(json.loads, lines))
        results["json.loads"] = {
            "cpu_seconds_a_million": 1e6 * (time.process_time() - start) / count
        }
    print(write_result("drift_reading", results), results)


def _peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    main()
