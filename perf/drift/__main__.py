"""Serves a call bundle, and sends it ordinary calls and then off-topic ones.

A copy of the bundle is profiled on VALID. The shipped rules run unchanged but for their durations,
so that an hour passes in seconds.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import utterly
from perf.drift.noise import false_alarms
from perf.drift.prometheus import Query, dashboard_queries, prometheus
from perf.record import write_result
from utterly.monitoring.copies import add_profile

_MINUTES = 90  # of each kind of call: the rules' window, their wait, and some to spare


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m perf.drift", description=__doc__)
    parser.add_argument("model", type=Path, metavar="BUNDLE")
    for name in ("valid", "test", "off_topic"):
        parser.add_argument(name, type=Path, metavar=name.upper())
    parser.add_argument("--speed", type=int, default=120, help="of the rules' clock")
    args = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        add_profile(utterly.load(args.model), args.valid, folder / "bundle")
        utterly.export(folder / "bundle", folder / "models", threads=1)
        with (
            utterly.serve(folder / "models") as server,
            prometheus(server.metrics, folder, args.speed) as query,
            utterly.Client(server.grpc) as client,
        ):
            results: dict[str, Any] = {
                name: _send(client, utterly.read_calls(getattr(args, name)), query, args.speed)
                for name in ("test", "off_topic")
            }
            results["series"] = len(query('{__name__=~"utterly_(results|bucket|profile)_.*"}'))
            queries = dashboard_queries(f"{300_000 // args.speed}ms")
            results["dashboard_queries_without_data"] = [
                own for own in queries if not query(f"({own}) != 0")
            ]
        results["false_alarms"] = false_alarms(utterly.load(folder / "bundle"), args.valid)
    print(write_result("drift_alert", results | {"speed": args.speed}), results)
    if results["test"]["alerts"] or "UtterlyDrift" not in results["off_topic"]["alerts"]:
        raise SystemExit("the drift alert must fire for the off-topic calls, and only for those")


def _send(
    client: utterly.Client, calls: list[utterly.Call], query: Query, speed: int
) -> dict[str, Any]:
    """Each call once, in a random order and at an even pace."""
    random.Random(0).shuffle(calls)
    start, drifts = time.monotonic(), list[float]()
    fired: dict[str, dict[str, int]] = {}
    for minute in range(_MINUTES):
        client.analyze(calls[minute::_MINUTES])
        time.sleep(max(start + (minute + 1) * 60 / speed - time.monotonic(), 0))
        found = query("100 * max(utterly:drift:ratio1h) or vector(0)")
        drifts.append(round(float(found[0]["value"][1]), 1))
        for labels in (own["metric"] for own in query('ALERTS{alertstate="firing"}')):
            measures = fired.setdefault(labels["alertname"], {})
            measures.setdefault(labels.get("measure", ""), minute + 1)
    # `alerts` has the minute, by the rules' clock, at which each first fired.
    return {"calls": len(calls), "drift_by_minute": drifts, "alerts": fired}


if __name__ == "__main__":
    main()
