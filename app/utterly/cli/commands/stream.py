"""`utterly stream`: labels many live calls, from their events on standard input."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator

from utterly.cli.arguments import at_least, positive_number
from utterly.cli.batch_arguments import add_redaction_arguments, exit_status
from utterly.cli.input_arguments import add_event_arguments, reading_from
from utterly.cli.model_arguments import add_model_arguments, open_model
from utterly.output import open_output
from utterly.streaming.events import IDLE, MAX_CALLS, stream
from utterly.terminal import json_line, note
from utterly_readers.calls.live_events import LARGEST_EVENT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument(
        "--idle",
        type=positive_number,
        default=IDLE,
        metavar="SECONDS",
        help=f"a call with no event for this long is over (default: {IDLE:g})",
    )
    parser.add_argument(
        "--max-calls",
        type=at_least(1),
        default=MAX_CALLS,
        metavar="N",
        help=f"beyond this many, the longest idle is over (default: {MAX_CALLS:,})",
    )
    add_redaction_arguments(parser)
    add_event_arguments(parser)


def run(args: argparse.Namespace) -> int:
    counts: Counter[str] = Counter()
    with open_model(args, "calls") as model, open_output(None, ()) as output:
        for event in stream(
            model,
            _lines(),
            idle=args.idle,
            max_calls=args.max_calls,
            redact=args.redact,
            redact_names=args.redact_names,
            reading=reading_from(args),
        ):
            counts[event["event"]] += 1
            if event["event"] == "error":
                call = "" if event["call_id"] is None else f"call {event['call_id']}, "
                note(f"utterly: {call}{event['error']}")
            else:
                print(json_line(event), file=output, flush=True)
    return exit_status("calls", counts["result"], counts["error"]) if counts else 0


def _lines() -> Iterator[bytes]:
    """Of a line that is too long, only enough to refuse it."""
    # Python would abort at exit, if a thread were still waiting on `sys.stdin` itself.
    with open(sys.stdin.fileno(), "rb", closefd=False) as file:
        while line := file.readline(LARGEST_EVENT + 1):
            yield line
            while line and not line.endswith(b"\n"):
                line = file.readline(LARGEST_EVENT)
