"""Time and peak memory of `utterly overview`, as its results grow tenfold to a million.

python -m perf.overview [--results 1000000]

The results are the call starter's for the example calls, with every utterance's scores, which take
most of their 14 GB. Their labels, days and agents are made up.
"""

import argparse
import random
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from multiprocessing import get_context
from pathlib import Path

import msgspec

import utterly
from perf.record import write_result
from utterly.examples import example_calls

_LABELS, _DAYS, _QUEUES, _AGENTS = 100, 365, 12, 2_000


def write_results(path: Path, count: int) -> None:
    real = [own.to_dict() for own in utterly.load(engine="onnx").analyze(example_calls())]
    for result in real:
        result["utterances"] = msgspec.Raw(msgspec.json.encode(result["utterances"]))
    rng, start = random.Random(0), datetime(2024, 1, 1, tzinfo=UTC)
    with path.open("wb") as file:
        for number in range(count):
            fields = {
                "date": (start + timedelta(_DAYS * rng.random())).isoformat(),
                "queue": f"queue {rng.randrange(_QUEUES)}",
                "agent": f"agent {rng.randrange(_AGENTS)}",
            }
            labels = {f"label {int(_LABELS * rng.random() ** 2)}" for _ in range(1 + number % 2)}
            own = {"id": number, "labels": sorted(labels), "fields": fields}
            file.write(msgspec.json.encode(real[number % len(real)] | own) + b"\n")


def measure(path: Path) -> dict[str, float]:
    """In a fresh process."""
    start, cpu = time.perf_counter(), time.process_time()
    outputs = path.with_suffix(".html"), path.with_suffix(".csv")
    summary = utterly.overview(path, outputs, by=("queue", "agent"), timezone="Europe/Paris")
    (peak_kb,) = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    return {
        "results": summary.whole.total,
        "time_ms": 1e3 * (time.perf_counter() - start),
        "cpu_ms": 1e3 * (time.process_time() - cpu),
        "peak_mb": int(peak_kb) / 1024,
        "input_mb": path.stat().st_size / 2**20,
        "page_mb": outputs[0].stat().st_size / 2**20,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=1_000_000, help="in the larger run")
    args = parser.parse_args()

    figures = {}
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for name, count in {"usual": args.results // 10, "tenfold": args.results}.items():
            with tempfile.TemporaryDirectory() as scratch:
                write_results(path := Path(scratch, "results.jsonl"), count)
                figures[name] = fresh.submit(measure, path).result()
            print(figures[name], flush=True)
    print(write_result("overview", figures))


if __name__ == "__main__":
    main()
