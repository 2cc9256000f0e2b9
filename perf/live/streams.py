"""`utterly stream` with 1,000 calls at once: its labels against `analyze`'s, and its peak memory.

python -m perf.live.streams [CALLS] [--at-once 1000]
"""

import argparse
import json
import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import utterly
from perf.batch import peak_mb
from perf.live.recogniser import messy_updates
from perf.record import write_result
from utterly.examples import example_calls
from utterly.terminal import json_line
from utterly_runtime.calls.records import Call, CallResult


def interleaved(calls: Iterable[Call], at_once: int) -> Iterator[dict[str, Any]]:
    """Each call is named by its place in the list. When one ends, the next begins."""
    rng = random.Random(0)
    waiting = (
        iter(
            [
                {"call_id": id, **own}
                for own in [*messy_updates(call.utterances, rng), {"end": True}]
            ]
        )
        for id, call in enumerate(calls)
    )
    going = list(islice(waiting, at_once))
    while going:
        index = rng.randrange(len(going))
        if event := next(going[index], None):
            yield event
        else:
            going[index : index + 1] = islice(waiting, 1)


def agreement(events: Iterable[dict[str, Any]], expected: Sequence[CallResult]) -> dict[str, int]:
    """Counts the calls whose result, and whose last events of labels, are those expected."""
    told: dict[int, dict[str | None, set[str]]] = defaultdict(dict)
    counts = Counter(results=0, results_equal=0, events_equal=0)
    for event in events:
        if event["event"] == "labels":
            told[event["call_id"]][event["id"]] = set(event["labels"])
            continue
        own, last = expected[event["call_id"] % len(expected)], told.pop(event["call_id"], {})
        true = [set(part.labels) for part in (own, *own.utterances)]
        given = [set(part["labels"]) for part in (event, *event["utterances"])]
        ids = (None, *(said["id"] for said in event["utterances"]))
        counts.update(results=1, results_equal=int(given == true))
        counts.update(events_equal=int([last.get(id, set()) for id in ids] == true))
    return dict(counts)


def measure(source: Path, output: Path) -> float:
    """In a fresh process."""
    with source.open("rb") as lines, output.open("w", encoding="utf-8") as file:
        for event in utterly.stream(utterly.load(kind="calls"), lines):
            print(json_line(event), file=file)
    return peak_mb()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", nargs="?", type=Path, help="default: the examples")
    parser.add_argument("--at-once", type=int, default=1_000)
    args = parser.parse_args()
    calls = utterly.read_calls(args.calls) if args.calls else list(example_calls())
    model = utterly.load(kind="calls")
    expected = model.analyze(calls)
    figures: dict[str, Any] = {"at_once": args.at_once, "precision": model.engine.precision}
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        source, output = Path(scratch, "in"), Path(scratch, "out")
        for name, count in (("usual", args.at_once), ("tenfold", 10 * args.at_once)):
            with source.open("w", encoding="utf-8") as file:
                events = interleaved(islice(cycle(calls), count), args.at_once)
                sent = sum(file.write(f"{json_line(event)}\n") > 0 for event in events)
            peak = fresh.submit(measure, source, output).result()
            with output.open("rb") as lines:
                equal = agreement(map(json.loads, lines), expected)
            figures[name] = {"calls": count, "events": sent, "peak_mb": peak, **equal}
            print(name, figures[name], flush=True)
    print(write_result("stream", figures))


if __name__ == "__main__":
    main()
