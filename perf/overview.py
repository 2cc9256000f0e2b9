"""Time and peak memory of `utterly overview`, as its results grow tenfold to a million.

python -m perf.overview [--results 1000000]

The results are the call starter's for the example calls, with every utterance's scores, which take
most of their 14 GB. Their labels, days and agents are made up. They are JSON Lines, and come
through a named pipe from another process, so only the examples that the page may quote take disk.
"""

import argparse
import fcntl
import os
import random
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from multiprocessing import get_context
from pathlib import Path
from threading import Thread

import msgspec

import utterly
from perf.batch import peak_mb
from perf.record import write_result
from utterly.examples import example_calls

_LABELS, _DAYS, _QUEUES, _AGENTS = 100, 365, 12, 2_000
_BUFFER = 2**20  # bytes


def result_lines(count: int) -> Iterator[bytes]:
    real = [own.to_dict() for own in utterly.load(engine="onnx").analyze(example_calls())]
    for result in real:
        result["utterances"] = msgspec.Raw(msgspec.json.encode(result["utterances"]))
    rng, start = random.Random(0), datetime(2024, 1, 1, tzinfo=UTC)

    def line(number: int) -> bytes:
        fields = {
            "date": (start + timedelta(_DAYS * rng.random())).isoformat(),
            "queue": f"queue {rng.randrange(_QUEUES)}",
            "agent": f"agent {rng.randrange(_AGENTS)}",
        }
        labels = {f"label {int(_LABELS * rng.random() ** 2)}" for _ in range(1 + number % 2)}
        own = {"id": number, "labels": sorted(labels), "fields": fields}
        return msgspec.json.encode(real[number % len(real)] | own) + b"\n"

    return map(line, range(count))


def send(lines: Iterator[bytes], path: Path) -> None:
    with path.open("wb", _BUFFER // 4) as pipe:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _BUFFER)
        pipe.writelines(lines)


def measure(path: Path) -> dict[str, float]:
    """In a fresh process."""
    start, cpu = time.perf_counter(), time.process_time()
    outputs = path.with_suffix(".html"), path.with_suffix(".csv")
    summary = utterly.overview(path, outputs, by=("queue", "agent"), timezone="Europe/Paris")
    return {
        "results": summary.whole.total,
        "time_ms": 1e3 * (time.perf_counter() - start),
        "cpu_ms": 1e3 * (time.process_time() - cpu),
        "peak_mb": peak_mb(),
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
                os.mkfifo(path := Path(scratch, "results.jsonl"))
                Thread(target=send, args=(result_lines(count), path), daemon=True).start()
                figures[name] = fresh.submit(measure, path).result()
            print(figures[name], flush=True)
    print(write_result("overview", figures))


if __name__ == "__main__":
    main()
