"""Whole calls through the server: saturated against in process, then latency and its stages.

python -m perf.server.calls [--preset small] [--calls 64] [--rounds 5]
"""

import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from perf.record import write_result
from perf.scores import largest_score_error
from perf.server.open_loop import offer
from perf.server.requests import serialized
from perf.server.served import Setup, parser_for, set_up, show
from perf.server.stages import with_stages
from perf.workloads import call_lengths, text_calls
from utterly_client import Client
from utterly_runtime import wire
from utterly_runtime.calls.records import Call, as_call
from utterly_runtime.wire.calls import encode_call

IN_PROCESS, OPEN_LOOP, CLIENT = "in process", "saturated, open loop", "saturated, Python client"

_OVERLOAD = 3  # times the rate in process, so that the queue is never empty
_LIGHT_LOAD = 0.5  # of the saturated rate
_CHECKED_CALLS = 16


def measure(setup: Setup, calls: list[Call], rounds: int) -> dict[str, Any]:
    """The load comes from this machine, so its cost counts against the server."""
    send = partial(offer, setup.channel, serialized(wire.CALLS, [*map(encode_call, calls)]))
    staged = partial(with_stages, setup.server.metrics, wire.CALLS)

    def rate_of(analyze: Callable[[list[Call]], object]) -> float:
        start = time.perf_counter()
        analyze(calls)
        return len(calls) / (time.perf_counter() - start)

    rates: dict[str, list[float]] = {IN_PROCESS: [], OPEN_LOOP: [], CLIENT: []}
    with Client(setup.server.grpc) as client:
        checked = calls[:_CHECKED_CALLS]  # it warms both up, too
        error = largest_score_error(client.analyze(checked), setup.model.analyze(checked))
        for _ in range(rounds):  # the paths take turns, so that drift hits all alike
            rates[IN_PROCESS].append(rate_of(setup.model.analyze))
            run, stages = staged(partial(send, _OVERLOAD * rates[IN_PROCESS][-1], len(calls)))
            rates[OPEN_LOOP].append(run.answered_per_s)
            rates[CLIENT].append(rate_of(client.analyze))
    paths = {
        name: {
            "calls_per_s": median(row),
            "share_of_in_process": median(np.divide(row, rates[IN_PROCESS]).tolist()),
        }
        for name, row in rates.items()
    }
    rate = _LIGHT_LOAD * paths[OPEN_LOOP]["calls_per_s"]
    light, light_stages = staged(partial(send, rate, 2 * len(calls)))
    return {
        "paths": paths,
        "score_error": error,
        "half_load": light.figures(),
        "stages_at_half_load": light_stages,
        "stages_saturated": {k: v for k, v in stages.items() if k not in ("grpc_ms", "queue_ms")},
    }


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--calls", type=int, default=64, help="in a round")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()

    lengths = call_lengths(args.calls)
    with set_up(args) as setup:
        results = measure(setup, [*map(as_call, text_calls(lengths))], args.rounds)
    for name, figures in (results["paths"] | results).items():
        if name not in ("paths", "score_error"):
            show(name, figures)
    work = {"calls": args.calls, "mean_tokens": np.mean(lengths), "rounds": args.rounds}
    print(write_result(f"server_calls_{args.preset}", setup.settings | work | results))


if __name__ == "__main__":
    main()
