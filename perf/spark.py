"""Spark with two executors of one core, against two plain processes, from Parquet to Parquet.

python -m perf.spark [--calls 200000]

Both run the starter on the chats of `perf.tables`. A time includes starting the Python processes
and loading the model in them, but not starting Spark's JVMs, which is given beside it. Spark also
runs on a tenth of the calls, in a session of its own, to show its memory. A JVM's size follows its
collector's choices, so its log also gives the heap that is in use. It needs Linux and Java.
"""

import argparse
import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from perf.record import write_result
from perf.tables import chats
from utterly.loading import load
from utterly_runtime.calls.model import CallModel

_PROCESSES = 2
_MOST_IN_A_FILE = 10_000  # calls, as in one of Spark's Arrow batches


def write_chats(folder: Path, count: int) -> None:
    folder.mkdir()
    files = _PROCESSES * -(-count // (_PROCESSES * _MOST_IN_A_FILE))
    for ids in np.array_split(np.arange(count), files):
        pq.write_table(chats(len(ids), int(ids[0])), folder / f"{ids[0]}.parquet")


def label_file(model: CallModel, output: Path, file: Path) -> None:
    pq.write_table(model.analyze_table(pq.read_table(file)), output / file.name)


def plain(source: Path, output: Path) -> dict[str, float]:
    output.mkdir()
    label = partial(label_file, load(threads=1), output)
    start = time.perf_counter()
    with ProcessPoolExecutor(_PROCESSES, get_context("spawn")) as pool:
        list(pool.map(label, sorted(source.iterdir())))
        return {"time_ms": 1e3 * (time.perf_counter() - start), **_peaks()}


def on_spark(source: Path, output: Path) -> dict[str, float]:
    from pyspark.sql import SparkSession

    from utterly import spark

    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    model, launched = load(), time.perf_counter()
    builder = SparkSession.Builder().master(f"local-cluster[{_PROCESSES},1,1024]")
    builder = builder.config("spark.ui.enabled", "false")
    # So that the session has started only once all of its executors have.
    builder = builder.config("spark.cores.max", _PROCESSES)
    builder = builder.config("spark.scheduler.minRegisteredResourcesRatio", 1)
    (logs := output.with_suffix(".gc")).mkdir()
    builder = builder.config("spark.executor.extraJavaOptions", f"-Xlog:gc:file={logs}/%p")
    with builder.getOrCreate() as session:
        start = time.perf_counter()
        spark.analyze(model, session.read.parquet(str(source))).write.parquet(str(output))
        elapsed = time.perf_counter() - start
        figures = {"time_ms": 1e3 * elapsed, "start_ms": 1e3 * (start - launched), **_peaks()}
        tasks = session.range(_PROCESSES, numPartitions=_PROCESSES)
        tasks.selectExpr("java_method('java.lang.System', 'gc')").collect()
        return figures | _heaps(logs)


def _heaps(logs: Path) -> dict[str, float]:
    """The largest heap, the most in it after any collection, and after a full one at the end."""
    log = "".join(file.read_text() for file in logs.iterdir())
    patterns = {
        "heap_size_mb": r"\((\d+)M\)",
        "heap_in_use_mb": r"Pause (?:Young|Full).*->(\d+)M",
        "heap_left_mb": r"System\.gc.*->(\d+)M",
    }
    return {name: max(map(int, re.findall(own, log))) for name, own in patterns.items()}


def _peaks() -> dict[str, float]:
    """The most memory that any one Python worker has held, and any one executor's JVM."""
    peaks: dict[str, float] = {}
    for process in _descendants(Path("/proc/self")):
        command = (process / "cmdline").read_text()
        if "java" in command and "CoarseGrainedExecutorBackend" not in command:
            continue
        name = "executor_peak_mb" if "java" in command else "worker_peak_mb"
        for peak_kb in re.findall(r"VmHWM:\s+(\d+)", (process / "status").read_text()):
            peaks[name] = max(peaks.get(name, 0), int(peak_kb) / 1024)
    return peaks


def _descendants(process: Path) -> Iterator[Path]:
    for children in process.glob("task/*/children"):
        with suppress(FileNotFoundError):  # a JVM's threads come and go
            for child in (Path("/proc", pid) for pid in children.read_text().split()):
                yield child
                yield from _descendants(child)


def _agreement(one: Path, other: Path) -> dict[str, Any]:
    ours, theirs = (pq.read_table(path).sort_by("call_id") for path in (one, other))
    scores = [name for name in ours.column_names if name.startswith("score_")]
    rest = [table.drop_columns(scores).to_pydict() for table in (ours, theirs)]
    return {
        "passed": rest[0] == rest[1] and ours["error"].null_count == len(ours),
        "score_error": max(np.abs(np.subtract(ours[n], theirs[n])).max() for n in scores),
        "tokens": pc.sum(ours["tokens"]).as_py(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=200_000)
    args = parser.parse_args()

    runs = {
        "spark_tenth": (on_spark, args.calls // 10),
        "plain": (plain, args.calls),
        "spark": (on_spark, args.calls),
    }
    figures: dict[str, Any] = {"calls": args.calls}
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        for name, (run, count) in runs.items():
            if not (source := Path(scratch, str(count))).exists():
                write_chats(source, count)
            figures[name] = own = fresh.submit(run, source, Path(scratch, name)).result()
            own["calls_per_s"] = 1e3 * count / own["time_ms"]
            print(name, own, flush=True)
        agreement = _agreement(Path(scratch, "spark"), Path(scratch, "plain"))
    agreement["share_of_plain"] = figures["spark"]["calls_per_s"] / figures["plain"]["calls_per_s"]
    print(agreement)
    print(write_result("spark", figures | agreement))


if __name__ == "__main__":
    main()
