"""What idle `tiny` models cost a busy one on the same server, and the memory that each adds.

python -m perf.server.neighbours [--idle 10] [--rounds 3]
"""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import utterly
from perf.faults.service import memory_mb
from perf.record import time_paths, write_result
from perf.synthetic_bundle import synthetic_bundle
from perf.workloads import chat_lengths, text_calls
from utterly_runtime.calls.records import as_call

_CALLS, _IN_FLIGHT, _RUNS = 2_000, 64, 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--idle", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=3, help="the two servers take turns")
    args = parser.parse_args()

    calls = list(map(as_call, text_calls(chat_lengths(_CALLS))))
    rates: dict[int, list[float]] = {0: [], args.idle: []}
    megabytes = {}
    with tempfile.TemporaryDirectory() as scratch:
        bundle = synthetic_bundle(Path(scratch, "bundle"), "tiny").path
        for idle in rates:
            for name in ("calls", *(f"idle-{number}" for number in range(idle))):
                utterly.export(bundle, Path(scratch, str(idle)), name=name, threads=1)
        for idle in [*rates] * args.rounds:
            with (
                utterly.serve(Path(scratch, str(idle))) as server,
                utterly.Client(server.grpc, in_flight=_IN_FLIGHT) as client,
            ):
                megabytes[idle] = memory_mb(server.process.pid)
                (timed,) = time_paths({"": partial(client.analyze, calls)}, _RUNS).values()
                rates[idle].append(1e3 * len(calls) / timed["p50_ms"])
    alone, beside = map(median, rates.values())
    results = {
        "idle_models": args.idle,
        "alone_calls_per_s": alone,
        "beside_calls_per_s": beside,
        "share_of_alone": beside / alone,
        "mb_for_each_model": (megabytes[args.idle] - megabytes[0]) / args.idle,
    }
    print(json.dumps(results, indent=1))
    print(write_result("server_neighbours", results))


if __name__ == "__main__":
    main()
