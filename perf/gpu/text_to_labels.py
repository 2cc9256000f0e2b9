"""Text to labels with the host's cores, beside the network alone.

    python -m perf.gpu.text_to_labels

Each worker is a process with a model and an engine of its own, and all share one GPU.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from threading import Barrier
from typing import TYPE_CHECKING, Any

from perf.record import time_paths, write_result
from perf.workloads import call_lengths, text_calls, token_sequences
from utterly_runtime.calls.packing import pack

if TYPE_CHECKING:
    from utterly_runtime.calls.kind import CallKind
    from utterly_runtime.calls.model import CallModel

_NEEDED = ("msgspec", "onnx")  # to read calls, and to write the bundle
_BYTES_A_WORKER = 3e9
_SECONDS_TO_LOAD = 300


@dataclass(frozen=True)
class Workload:
    bundle: Path
    device: str
    lengths: Sequence[int]
    rounds: int

    def kind(self) -> "CallKind":
        from utterly_runtime.bundle import Bundle
        from utterly_runtime.calls.kind import CallKind

        return CallKind(Bundle(self.bundle))

    def model(self, device: str | None = None) -> "CallModel":
        from utterly_models.engines import open_model

        return open_model(self.kind(), device=device or self.device)


def main() -> int:
    if missing := [module for module in _NEEDED if find_spec(module) is None]:
        print(f"Text to labels is skipped: it needs {' and '.join(missing)}.")
        return 0
    import torch

    from perf.gpu.cases import fresh_self_checks
    from perf.synthetic_bundle import synthetic_bundle

    if not torch.cuda.is_available():
        sys.exit("this benchmark needs a CUDA GPU")
    room = int(torch.cuda.mem_get_info()[0] / _BYTES_A_WORKER) - 1
    most = max(min(len(os.sched_getaffinity(0)), room), 1)
    with tempfile.TemporaryDirectory() as folder, fresh_self_checks():
        bundle = synthetic_bundle(Path(folder, "bundle"))
        workload = Workload(bundle.path, "cuda", call_lengths(256), rounds=10)
        results = measure(workload, sorted({1, max(most // 2, 1), most}))
    print(results)
    write_result("gpu_text_to_labels", results)
    return 0


def measure(workload: Workload, worker_counts: Sequence[int]) -> dict[str, Any]:
    from perf.scores import largest_score_error

    model = workload.model()
    vocabulary = workload.kind().settings.architecture.vocabulary
    sequences = token_sequences(workload.lengths, vocabulary)
    batches = list(map(pack, model.engine.batch_limits.batches(sequences, lambda s: len(s.tokens))))
    alone = time_paths({"network": lambda: list(model.engine.run_all(batches))}, workload.rounds)
    few = text_calls(workload.lengths[:4])
    return {
        "network_tokens_per_s": 1e3 * sum(workload.lengths) / alone["network"]["p50_ms"],
        "tokens_per_s": {str(count): _tokens_per_s(workload, count) for count in worker_counts},
        "score_error": largest_score_error(model.analyze(few), workload.model("cpu").analyze(few)),
    }


def _tokens_per_s(workload: Workload, workers: int) -> float:
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(workers, context) as pool:
        ready = manager.Barrier(workers)
        running = [pool.submit(_label, workload, ready) for _ in range(workers)]
        starts, ends, tokens = zip(*(worker.result() for worker in running), strict=True)
    return float(sum(tokens) / (max(ends) - min(starts)))


def _label(workload: Workload, ready: Barrier) -> tuple[float, float, int]:
    """When it started and ended, on the clock that all processes share, and the tokens it read."""
    if ready.parties > 1:  # the workers fill the cores
        os.environ["TOKENIZERS_PARALLELISM"] = "false"
    model, calls = workload.model(), text_calls(workload.lengths)
    model.analyze(calls)  # captures the graphs
    ready.wait(_SECONDS_TO_LOAD)
    start = time.monotonic()
    tokens = sum(result.tokens for _ in range(workload.rounds) for result in model.analyze(calls))
    return start, time.monotonic(), tokens


if __name__ == "__main__":
    sys.exit(main())
