"""Writes input files for NVIDIA's perf_analyzer, and prints the commands that use them.

python -m perf.server.analyzer_inputs OUT [--model DIR] [--calls FILE] [--tickets FILE]
"""

import argparse
import json
import shlex
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import SupportsBytes

from utterly import load
from utterly.examples import example_calls, example_tickets
from utterly_readers.calls.reader import read_calls
from utterly_readers.tickets.reader import read_tickets
from utterly_runtime import wire
from utterly_runtime.calls.model import CallModel
from utterly_runtime.calls.records import Call
from utterly_runtime.live.records import StepRequest
from utterly_runtime.live.step import LiveScorer
from utterly_runtime.tickets.records import Ticket
from utterly_runtime.wire.calls import encode_call, encode_step, for_json
from utterly_runtime.wire.tickets import encode_ticket

_MOST_REQUESTS = 500  # in a file


def write_inputs(
    folder: Path, model: CallModel, calls: Sequence[Call], tickets: Iterable[Ticket]
) -> dict[str, Path]:
    """A file for each served model. `model` must be the served bundle, at the served precision."""
    requests: dict[str, Iterable[wire.Request]] = {
        wire.CALLS: map(encode_call, calls),
        wire.CALLS_LIVE: _updates(model, calls),
        wire.TICKETS: map(encode_ticket, tickets),
    }
    folder.mkdir(parents=True, exist_ok=True)
    files = {name: folder / f"{name}.json" for name in requests}
    for name, file in files.items():
        data = [
            _step(for_json(request).inputs) for request in islice(requests[name], _MOST_REQUESTS)
        ]
        file.write_text(json.dumps({"data": data}))
    return files


def _updates(model: CallModel, calls: Iterable[Call]) -> Iterator[wire.Request]:
    """Each update carries its own state, so perf_analyzer may send them in any order."""
    scorer = LiveScorer(model)
    for call in calls:
        state: SupportsBytes = b""
        for utterance in call.utterances:
            request = StepRequest(state, [utterance])
            yield encode_step(request)
            state = scorer.step(request).state


def _step(tensors: wire.Tensors) -> dict[str, object]:
    return {
        name: {"content": [element.decode() for element in elements], "shape": [len(elements)]}
        for name, elements in tensors.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, metavar="OUT", help="a folder")
    parser.add_argument("--model", type=Path, help="the served call bundle (default: the starter)")
    parser.add_argument("--engine", default="auto", help="one with the server's precision")
    parser.add_argument("--calls", type=Path, help="default: the examples")
    parser.add_argument("--tickets", type=Path, help="default: the examples")
    args = parser.parse_args()

    calls = [*islice(read_calls(args.calls), _MOST_REQUESTS)] if args.calls else example_calls()
    tickets = read_tickets(args.tickets) if args.tickets else example_tickets()
    files = write_inputs(args.output, load(args.model, args.engine), calls, tickets)
    for name, file in files.items():
        print(
            f"perf_analyzer -m {name} -i grpc -u localhost:8001 --async --percentile 99 "
            f"--input-data {shlex.quote(str(file))} "
            "--request-distribution poisson --request-rate-range 10:50:20"
        )


if __name__ == "__main__":
    main()
