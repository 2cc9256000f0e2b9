"""What is measured: the workloads, the ways to run each model, and what comes first."""

from bisect import bisect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Literal

from perf.workloads import BATCHES, GROWTH

Mode = Literal["inference", "training"]
MODES: tuple[Mode, ...] = ("inference", "training")

OURS = "Utterly"
PAPERS_FOUR = ("Longformer", "Nyströmformer", "Performer", "Reformer")
FIVE = (*PAPERS_FOUR, "ModernBERT")  # these read a call whole, as ours does
MINILM = "MiniLM"
PEERS = (*FIVE, MINILM)
MODELS = (OURS, *PEERS)

TARGET = "8 calls"
WORKLOADS = {**BATCHES, **GROWTH}
_MOST_TRAINED_TOKENS = 32_768

# The figures, or {"failure": why}. A path that lost its screening has all but the times.
Row = dict[str, Any]
Rows = Mapping[str, Mapping[str, Mapping[str, Mapping[str, Row]]]]  # by mode, workload, model, path

# Ours trains in the step that the peers take, and in the loop of `utterly train`.
STEP, LOOP = "packed", "whole training loop"
# The library's own forward, by how full its padded batches must be.
FILLS = {"library call by call": 1.0, "library bucketed": 0.5, "library padded": 0.0}
# A peer's paths on ONNX Runtime, with the kind of graph that each runs.
GRAPHS = {"onnx": "fp32", "onnx-dynamic": "dynamic", "onnx-static": "static"}


@dataclass(frozen=True)
class Path:
    """One way to run a model."""

    kind: str  # ours: an engine, STEP or LOOP; a peer's: "unpadded", or a key of FILLS or GRAPHS
    precision: str
    compiled: bool = False

    @property
    def name(self) -> str:
        return ", ".join([self.kind, self.precision, *["compiled"] * self.compiled])


@dataclass(frozen=True)
class Job:
    mode: Mode
    workload: str
    model: str
    path: Path

    def __str__(self) -> str:
        return f"{self.mode}, {self.workload}, {self.model} ({self.path.name})"

    @property
    def tokens(self) -> int:
        return sum(WORKLOADS[self.workload])

    @property
    def group(self) -> tuple[str, ...]:
        """The paths of a group are screened, and only the fastest of them is timed."""
        if self.model == OURS:
            return self.model, self.path.name
        on_onnx = self.path.kind in GRAPHS
        by_precision = on_onnx or self.model == MINILM  # which is quick enough to time in each
        return self.model, "onnx" if on_onnx else "torch", self.path.precision * by_precision

    @property
    def worker(self) -> tuple[str, str, int]:
        """Jobs that share compiled code share a worker. Our kernels' tiles go by the size."""
        return self.model, self.mode, bisect((1_024, 4_096), self.tokens) * (self.model == OURS)


def paths(model: str, mode: Mode, gpu: bool, bf16: bool) -> list[Path]:
    """The likeliest to be fastest comes first. `bf16` is whether the hardware has it."""
    trained = "bf16" if bf16 else "fp32"
    if model == OURS:
        if mode == "training":
            return [Path(STEP, trained), Path(LOOP, trained)]
        return [Path("torch", "fp16")] if gpu else [Path("onnx-int8", "int8"), Path("onnx", "fp32")]
    if gpu:
        half = "fp16" if mode == "inference" else trained
        others = ("unpadded", "library bucketed", "library padded")
        return [Path("unpadded", half, compiled=True), *(Path(kind, half) for kind in others)]
    # A call at a time stays in the cache, which on a CPU can outweigh all that packing saves.
    kinds = ("unpadded", "library call by call")
    if mode == "training":
        return [Path(kind, trained) for kind in kinds]
    on_onnx = [Path("onnx-static", "int8"), Path("onnx-dynamic", "int8"), Path("onnx", "fp32")]
    # Eager fp32 has the fp32 graph's work, with less fused. Only MiniLM's is cheap to try.
    precisions = [*["bf16"] * bf16, "int8", *["fp32"] * (model == MINILM)]
    return on_onnx + [Path(kind, precision) for precision in precisions for kind in kinds]


def workloads(mode: Mode) -> list[str]:
    """Cheapest first. Models that take turns at training must all fit one GPU at once."""
    trained = [name for name, lengths in BATCHES.items() if sum(lengths) <= _MOST_TRAINED_TOKENS]
    names = WORKLOADS if mode == "inference" else trained
    return sorted(names, key=lambda name: sum(WORKLOADS[name]))


def rehearsals(bf16: bool) -> Iterator[Job]:
    """What the workers on a GPU run side by side, so that all is compiled before the timing."""
    for mode in MODES:
        first, *others = paths(OURS, mode, True, bf16)
        yield from (Job(mode, workload, OURS, first) for workload in workloads(mode))
        yield from (Job(mode, TARGET, OURS, path) for path in others)
        for model in PEERS:
            compiled, *others = paths(model, mode, True, bf16)
            # The compiler tunes for the first size it meets. The others must not fill the GPU.
            yield Job(mode, TARGET, model, compiled)
            yield from (Job(mode, "8 chats", model, path) for path in others[:2])


def candidates(mode: Mode, gpu: bool, bf16: bool) -> list[Job]:
    """Every path of every model on the target's workload, each model's likeliest first."""
    by_model = ([Job(mode, TARGET, m, p) for p in paths(m, mode, gpu, bf16)] for m in MODELS)
    return [job for equally_likely in zip_longest(*by_model) for job in equally_likely if job]


def winners(rows: Rows, mode: Mode, workload: str, gpu: bool, bf16: bool) -> list[Job]:
    """Only a model's fastest path on the target's workload goes on to another."""
    jobs = []
    for model in MODELS:
        timed = rows.get(mode, {}).get(TARGET, {}).get(model, {})
        ran = [p for p in paths(model, mode, gpu, bf16) if "p50_ms" in timed.get(p.name, {})]
        if ran:
            jobs.append(Job(mode, workload, model, min(ran, key=lambda p: timed[p.name]["p50_ms"])))
    return jobs
