"""What one live update costs at minute 5 and at minute 120, beside scoring the whole call again.

python -m perf.live.cost [--preset small | --model DIR]
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

from perf.record import time_paths, write_result
from perf.scores import score_error
from perf.synthetic_bundle import synthetic_bundle
from perf.timed_engine import TimedEngine
from perf.workloads import text_calls
from utterly import load
from utterly.server import running_server
from utterly_client import Client
from utterly_export.repository import ExportOptions, export_repository
from utterly_runtime.bundle import Bundle
from utterly_runtime.calls.architecture import PRESETS
from utterly_runtime.calls.model import CallModel
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.live.call import LiveCall

EARLY, LATE, AGAIN = "update at minute 5", "update at minute 120", "whole call at minute 120"

_TOKENS_AT = {EARLY: 25_000 * 5 // 120, LATE: 25_000}
_TIMED_TOKENS = 1_200  # both calls hear these same words, half before their minute and half after
_WHOLE_CALL_ROUNDS = 5
_ENGINES = {"int8": "onnx-int8", "fp32": "onnx"}


def measure(model: CallModel | Client) -> dict[str, Any]:
    """Times `LiveCall.update`, so tokenising, the transcript and the events are all included."""
    timed = text_calls([_TIMED_TOKENS], seed=1)[0]["utterances"]
    paths, calls = {}, {name: model.live() for name in _TOKENS_AT}
    for name, tokens in _TOKENS_AT.items():
        earlier = text_calls([tokens - _TIMED_TOKENS // 2])[0]["utterances"]
        paths[name] = _next_update(calls[name], earlier, timed)
    whole = text_calls([_TOKENS_AT[LATE]])
    figures = time_paths(paths, len(timed) - 1)
    figures |= time_paths({AGAIN: lambda: model.analyze(whole)}, _WHOLE_CALL_ROUNDS)
    early, late, again = (figures[name]["p50_ms"] for name in (EARLY, LATE, AGAIN))
    heard = calls[LATE].result()
    (expected,) = model.analyze(
        [Call(tuple(Utterance(u.speaker, u.text) for u in heard.utterances))]
    )
    return {
        "paths": figures,
        "late_over_early": late / early,
        "whole_over_late": again / late,
        "score_error": score_error(heard, expected),
    }


def outside_network_ms(model: CallModel) -> float:
    """The median of an update at minute 5, less the engine's time."""
    engine = TimedEngine(model.engine)
    earlier, timed = (text_calls([_TIMED_TOKENS], seed=seed)[0]["utterances"] for seed in (0, 1))
    update = _next_update(replace(model, engine=engine).live(), earlier, timed)
    return 1e3 * median(engine.seconds_outside(update) for _ in timed)


def _next_update(
    live: LiveCall, earlier: list[dict[str, str]], timed: list[dict[str, str]]
) -> Callable[[], object]:
    segments = (
        {"Id": f"earlier-{index}", "ParticipantRole": said["speaker"], "Content": said["text"]}
        for index, said in enumerate(earlier)
    )
    # One event brings the call to its minute, far sooner than an update for each utterance.
    live.feed({"Segments": [{"Transcript": segment} for segment in segments]})
    updates: Iterator[object] = (
        live.update(id=index, speaker=said["speaker"], text=said["text"])
        for index, said in enumerate(timed)
    )
    return lambda: next(updates)


def measure_engine(bundle: Bundle, engine: str) -> dict[str, dict[str, Any]]:
    model = load(bundle.path, engine)
    results = {"in process": measure(model) | {"outside_network_ms": outside_network_ms(model)}}
    with tempfile.TemporaryDirectory() as scratch:
        export_repository(Path(scratch), [bundle], ExportOptions(engine=engine))
        with running_server(Path(scratch)) as server, Client(server.grpc) as client:
            return results | {"served": measure(client)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", choices=PRESETS, default="small")
    parser.add_argument("--model", type=Path, help="a synthetic bundle of that preset, if at hand")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "bundle")
        bundle = Bundle(args.model) if args.model else synthetic_bundle(path, args.preset)
        results = {
            f"{precision}, {place}": result
            for precision, engine in _ENGINES.items()
            for place, result in measure_engine(bundle, engine).items()
        }
    for place, result in results.items():
        print(place)
        for name, row in result["paths"].items():
            print(f"  {name:26}{row['p50_ms']:8.1f} ms")
        print(
            f"  minute 120 costs {result['late_over_early']:.2f}x minute 5, "
            f"and {result['whole_over_late']:.0f}x less than the whole call"
        )
    print(write_result(f"live_cost_{args.preset}", results))


if __name__ == "__main__":
    main()
