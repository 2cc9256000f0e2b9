"""Whole calls through the server: saturated against in process, then latency and its stages.

python -m perf.server.calls [--preset small] [--calls 64] [--rounds 5]
python -m perf.server.calls --url HOST:PORT [--metrics-url HOST:PORT] [--output FILE]
"""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean, median
from typing import Any

import numpy as np

from perf.scores import largest_score_error
from perf.server.open_loop import ALL_AT_ONCE, offer
from perf.server.served import Setup, parse, parser_for, save, set_up, show
from perf.workloads import call_lengths, text_calls
from utterly_runtime import wire
from utterly_runtime.calls.records import Call, CallResult, as_call
from utterly_runtime.wire.calls import encode_call

IN_PROCESS, OPEN_LOOP, CLIENT = "in process", "saturated, open loop", "saturated, Python client"

_OVERLOAD = 3  # times the rate in process, so that the queue is never empty
_LIGHT_LOAD = 0.5  # of the saturated rate
_CHECKED_CALLS = 16


def measure(setup: Setup, calls: list[Call], rounds: int) -> dict[str, Any]:
    """The load comes from this machine, so its cost counts against a server on the same one.

    Only a setup that has the served model in this process is compared with it.
    """
    server, model = setup.server, setup.model
    send = partial(offer, server.send, [server.serialized(encode_call(call)) for call in calls])
    rates: dict[str, list[float]] = defaultdict(list)

    def timed(path: str, analyze: Callable[[list[Call]], list[CallResult]]) -> list[CallResult]:
        start = time.perf_counter()
        results = analyze(calls)
        rates[path].append(len(calls) / (time.perf_counter() - start))
        return results

    checked = calls[:_CHECKED_CALLS]  # it warms both up, too
    first = server.client.analyze(checked)
    check = {"score_error": largest_score_error(first, model.analyze(checked))} if model else {}
    for _ in range(rounds):  # the paths take turns, so that drift hits all alike
        if model:
            timed(IN_PROCESS, model.analyze)
        overload = _OVERLOAD * rates[IN_PROCESS][-1] if model else ALL_AT_ONCE
        run, stages = server.with_stages(partial(send, overload, len(calls)))
        rates[OPEN_LOOP].append(run.answered_per_s)
        answers = timed(CLIENT, server.client.analyze)
    paths = {name: {"calls_per_s": median(row)} for name, row in rates.items()}
    if model:
        for name, row in rates.items():
            paths[name]["share_of_in_process"] = median(np.divide(row, rates[IN_PROCESS]).tolist())
    rate = _LIGHT_LOAD * paths[OPEN_LOOP]["calls_per_s"]
    light, light_stages = server.with_stages(partial(send, rate, 2 * len(calls)))
    return {
        "calls": len(calls),
        "mean_tokens": fmean(answer.tokens for answer in answers),  # by the served tokenizer
        "rounds": rounds,
        "paths": paths,
        **check,
        "half_load": light.figures(),
        "stages_at_half_load": light_stages,
        "stages_saturated": {k: v for k, v in stages.items() if k not in ("grpc_ms", "queue_ms")},
    }


def main(argv: Sequence[str] | None = None) -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--calls", type=int, default=64, help="in a round")
    parser.add_argument("--rounds", type=int, default=5)
    args = parse(parser, argv)

    calls = [*map(as_call, text_calls(call_lengths(args.calls)))]
    with set_up(args, wire.CALLS) as setup:
        results = measure(setup, calls, args.rounds)
    print(f"{results['calls']} calls of {results['mean_tokens']:,.0f} tokens on average")
    for name, figures in results["paths"].items():
        show(name, figures)
    for name in ("half_load", "stages_at_half_load", "stages_saturated"):
        show(name, results[name])
    save(args, "server_calls", setup.settings | results)


if __name__ == "__main__":
    main()
