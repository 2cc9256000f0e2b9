"""Text in to labels out on the CPU: our engines beside eager PyTorch, on eight mixed calls.

python -m perf.cpu_calls [--preset small] [--rounds 9] [--name cpu_calls_small]
"""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import safetensors.numpy

from perf.cpu_ceilings import ceilings, macs_per_token
from perf.eager_calls import EagerEngine, EagerNetwork
from perf.record import quantiles, time_paths, write_result
from perf.scores import largest_score_error
from perf.synthetic_bundle import synthetic_bundle
from perf.timed_engine import TimedEngine
from perf.workloads import EIGHT_CALLS, text_calls
from utterly_runtime.bundle import WEIGHTS
from utterly_runtime.calls.architecture import PRESETS
from utterly_runtime.calls.kind import CallKind
from utterly_runtime.calls.model import CallModel
from utterly_runtime.engines.interface import BatchLimits

ONE_AT_A_TIME, PADDED = "eager fp32, one call at a time", "eager fp32, padded"


def models(kind: CallKind) -> dict[str, CallModel]:
    weights = safetensors.numpy.load(kind.bundle.read(WEIGHTS))
    eager = partial(EagerEngine, EagerNetwork(kind.settings.architecture, weights), kind.heads)
    engines = {
        ONE_AT_A_TIME: eager(BatchLimits(1_000_000, sequences=1)),
        PADDED: eager(BatchLimits(1_000_000, sequences=len(EIGHT_CALLS))),
        "onnx": kind.onnx_engine("fp32"),
        "onnx-int8": kind.onnx_engine("int8"),
    }
    return {name: kind.model(engine) for name, engine in engines.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", choices=PRESETS, default="small")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--name", help="of the result file")
    args = parser.parse_args()

    calls = text_calls(EIGHT_CALLS)
    with tempfile.TemporaryDirectory() as folder:
        kind = CallKind(synthetic_bundle(Path(folder), args.preset))
        rivals, auto = models(kind), kind.cpu_precision
    paths = {name: partial(model.analyze, calls) for name, model in rivals.items()}
    results = {name: path() for name, path in paths.items()}
    figures = time_paths(paths, args.rounds, warmups=0)
    for name, row in figures.items():
        row["against_one_at_a_time"] = figures[ONE_AT_A_TIME]["p50_ms"] / row["p50_ms"]
        row["against_padded"] = figures[PADDED]["p50_ms"] / row["p50_ms"]
        row["score_error"] = largest_score_error(results[name], results[ONE_AT_A_TIME])
        print(
            f"{name:32}{row['p50_ms']:8.1f} ms{row['against_one_at_a_time']:7.2f}x one at a time"
            f"{row['against_padded']:7.2f}x padded   largest score error {row['score_error']:.0e}"
        )
    tokens = [result.tokens for result in results[ONE_AT_A_TIME]]
    timed = TimedEngine(rivals["onnx-int8"].engine)
    alone = partial(replace(rivals["onnx-int8"], engine=timed).analyze, calls)
    host = quantiles([1e3 * timed.seconds_outside(alone) for _ in range(args.rounds)])
    print(f"{'all but the network':32}{host['p50_ms']:8.1f} ms")
    # What each graph's multiply-accumulates would take at this CPU's best rate.
    floors = ceilings()
    for precision, row in floors.items():
        row["macs_per_token"] = macs_per_token(PRESETS[args.preset], precision)
        row["floor_ms"] = 1e3 * sum(tokens) * row["macs_per_token"] / row["macs_per_s"]
        print(f"{f'the arithmetic in {precision}, at best':32}{row['floor_ms']:8.1f} ms")
    result = {"tokens": tokens, "auto": auto, "paths": figures, "host": host, "ceilings": floors}
    print(write_result(args.name or f"cpu_calls_{args.preset}", result))


if __name__ == "__main__":
    main()
