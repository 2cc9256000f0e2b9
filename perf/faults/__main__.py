"""Live calls, whole calls and tickets, through a server's faults or for a long time.

python -m perf.faults [--calls 2000] [--faults 20] [--seed 0]
python -m perf.faults --minutes 60

It fails if a good caller gets an error or a wrong result, or if memory grows in the long run.
On a machine that cannot keep up with the updates, raise --pace.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from perf.faults.run import Workload, has_passed, mixed_faults, play
from perf.record import write_result
from perf.synthetic_bundle import synthetic_bundle
from perf.workloads import chat_lengths, text_calls
from utterly.examples import example_tickets
from utterly.starters import starter
from utterly_runtime.bundle import Bundle
from utterly_runtime.calls.records import as_call

_MOST_GROWTH = 1.05  # from the second quarter of the run to the last
_SECONDS_BETWEEN_FAULTS, _SECONDS_BETWEEN_MALFORMED = 5, 60


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m perf.faults", description=__doc__)
    parser.add_argument("--calls", type=int, default=2_000, help="live ones, at all times")
    parser.add_argument("--pace", type=float, default=5, help="seconds between a call's updates")
    parser.add_argument("--faults", type=int, default=20)
    parser.add_argument("--minutes", type=int, help="one server throughout, with only bad requests")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    calls = list(map(as_call, text_calls(chat_lengths(200))))
    with tempfile.TemporaryDirectory() as scratch:
        bundles = [synthetic_bundle(Path(scratch, str(seed)), "tiny", seed) for seed in (0, 1)]
        tickets = Bundle(starter("tickets"))
        work = Workload(bundles, calls, tickets, example_tickets(), args.calls, args.pace)
        if args.minutes:
            report = play(work, ["malformed"] * args.minutes, _SECONDS_BETWEEN_MALFORMED, args.seed)
        else:
            faults = mixed_faults(args.faults, args.seed)
            report = play(work, faults, _SECONDS_BETWEEN_FAULTS, args.seed)
    passed = has_passed(report)
    if args.minutes:
        _, second, _, last = report["peak_mb_by_quarter"]
        passed &= last <= _MOST_GROWTH * second and not report["restarts_by_itself"]
    report |= {"seconds_between_updates": args.pace, "passed": passed}
    print(json.dumps(report, indent=1))
    print(write_result("server_endurance" if args.minutes else "server_faults", report))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
