"""How many live calls the server sustains with 99% of their updates answered in 50 ms.

python -m perf.server.live [--preset small] [--updates 400] [--live-calls N...]
python -m perf.server.live --url HOST:PORT [--metrics-url HOST:PORT] [--output FILE]
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from perf.server.connection import Connection
from perf.server.open_loop import ALL_AT_ONCE, offer
from perf.server.requests import SECONDS_BETWEEN_UPDATES, live_updates
from perf.server.served import parse, parser_for, save, set_up, show
from utterly_runtime import wire

P99_MS = 50

_SHARES_OF_SATURATED = (0.8, 0.65, 0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05)


def measure(server: Connection, updates: int, live_calls: Sequence[int] = ()) -> dict[str, Any]:
    """Tries fewer and fewer calls until a run passes. One that cannot pass ends early."""
    send = partial(offer, server.send, live_updates(server))
    send(ALL_AT_ONCE, math.ceil(updates / 20))
    saturated = send(ALL_AT_ONCE, math.ceil(updates / 2)).answered_per_s
    most = saturated * SECONDS_BETWEEN_UPDATES
    ladder = live_calls or [math.ceil(share * most) for share in _SHARES_OF_SATURATED]
    sustained, steps = 0, list[dict[str, Any]]()
    for calls in sorted(ladder, reverse=True):
        load = partial(send, calls / SECONDS_BETWEEN_UPDATES, updates, P99_MS)
        run, stages = server.with_stages(load)
        show(f"{calls} live calls", run.figures() | stages)
        steps.insert(0, {"live_calls": calls, **run.figures(), "stages": stages})
        if len(run.latencies_ms) == updates and run.figures()["p99_ms"] <= P99_MS:
            sustained = calls
            break
    return {
        "seconds_between_updates": SECONDS_BETWEEN_UPDATES,
        "saturated_updates_per_s": saturated,
        "sustained_updates_per_s": sustained / SECONDS_BETWEEN_UPDATES,
        "sustained_live_calls": sustained,
        "steps": steps,
    }


def main(argv: Sequence[str] | None = None) -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--updates", type=int, default=400, help="at each rate that is tried")
    parser.add_argument("--live-calls", type=int, nargs="+", default=(), help="the counts to try")
    # int8 is the faster on one short window. With one thread, updates that overlap share no core.
    parser.set_defaults(engine="onnx-int8", threads=1)
    args = parse(parser, argv)

    with set_up(args, wire.CALLS_LIVE) as setup:
        results = measure(setup.server, args.updates, args.live_calls)
    print(
        f"{results['sustained_live_calls']} live calls at a p99 of {P99_MS} ms, each with an "
        f"update every {SECONDS_BETWEEN_UPDATES:.1f} s; saturated, "
        f"{results['saturated_updates_per_s']:.0f} updates a second"
    )
    save(args, "server_live", setup.settings | results)


if __name__ == "__main__":
    main()
