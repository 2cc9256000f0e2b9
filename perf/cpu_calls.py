"""Text in to labels out on the CPU: our engines beside eager PyTorch, on eight mixed calls.

python -m perf.cpu_calls [--preset small] [--rounds 9] [--name cpu_calls_small]
"""

import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.numpy

from perf.cpu_ceilings import ceilings, products_a_token
from perf.eager_calls import EagerEngine, EagerNetwork
from perf.record import time_paths, write_result
from perf.scores import largest_score_error
from perf.synthetic_bundle import synthetic_bundle
from perf.workloads import EIGHT_CALLS, text_calls
from utterly_runtime.arrays import Float32
from utterly_runtime.bundle import WEIGHTS, Bundle
from utterly_runtime.calls.architecture import PRESETS
from utterly_runtime.calls.graph import GPU_BUDGET
from utterly_runtime.calls.model import CallModel
from utterly_runtime.calls.onnx_engine import auto_precision, onnx_engine
from utterly_runtime.calls.packing import Packed
from utterly_runtime.calls.records import CallLike, as_call
from utterly_runtime.calls.settings import CallSettings
from utterly_runtime.calls.windows import span_maxima
from utterly_runtime.engine import Budget, Precision

ONE_AT_A_TIME, PADDED = "eager fp32, one call at a time", "eager fp32, padded"


def models(bundle: Bundle) -> dict[str, CallModel]:
    architecture = bundle.settings("calls", CallSettings).architecture
    network = EagerNetwork(architecture, safetensors.numpy.load(bundle.read(WEIGHTS)))
    engines = {
        ONE_AT_A_TIME: EagerEngine(network, Budget(1_000_000, sequences=1)),
        PADDED: EagerEngine(network, Budget(1_000_000, sequences=len(EIGHT_CALLS))),
        "onnx": onnx_engine(bundle, "fp32"),
        "onnx-int8": onnx_engine(bundle, "int8"),
    }
    return {name: CallModel.from_bundle(bundle, engine) for name, engine in engines.items()}


class _NoNetwork:
    """An engine that takes no time. What is left is the host's work, which every engine has."""

    budget = GPU_BUDGET
    precision: Precision = "fp32"

    def __init__(self, maxima: Float32) -> None:
        self._maxima = maxima

    def __call__(self, batch: Packed, /) -> Float32:
        return self._maxima


def without_network(model: CallModel, calls: Sequence[CallLike]) -> CallModel:
    tokenized = list(model.tokenizer.encode(as_call(call).utterances for call in calls))
    pooled = span_maxima(model.engine, tokenized, model.settings.architecture.reach)
    return replace(model, engine=_NoNetwork(np.concatenate([maxima for _, maxima in pooled])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", choices=PRESETS, default="small")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--name", help="of the result file")
    args = parser.parse_args()

    calls = text_calls(EIGHT_CALLS)
    with tempfile.TemporaryDirectory() as folder:
        bundle = synthetic_bundle(Path(folder), args.preset)
        rivals, auto = models(bundle), auto_precision(bundle)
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
    alone = partial(without_network(rivals["onnx"], calls).analyze, calls)
    host = time_paths({"host": alone}, rounds=100)["host"]
    print(f"{'all but the network':32}{host['p50_ms']:8.1f} ms")
    # What each graph's products would take at this CPU's best rate.
    floors = ceilings()
    for precision, row in floors.items():
        row["products_a_token"] = products_a_token(PRESETS[args.preset], precision)
        row["floor_ms"] = 1e3 * sum(tokens) * row["products_a_token"] / row["products_per_s"]
        print(f"{f'the products in {precision}, at best':32}{row['floor_ms']:8.1f} ms")
    result = {"tokens": tokens, "auto": auto, "paths": figures, "host": host, "ceilings": floors}
    print(write_result(args.name or f"cpu_calls_{args.preset}", result))


if __name__ == "__main__":
    main()
