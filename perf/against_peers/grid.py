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
PEERS = (*PAPERS_FOUR, "ModernBERT")
MODELS = (OURS, *PEERS)

TARGET = "8 calls"
WORKLOADS = {**BATCHES, **GROWTH}

Row = dict[str, Any]  # the figures, or {"failure": why}
Rows = Mapping[str, Mapping[str, Mapping[str, Mapping[str, Row]]]]  # by mode, workload, model, path

# Ours trains in the step that the peers take, and in the loop of `utterly train`.
STEP, LOOP = "packed", "whole training loop"
# The library's own forward, by how full its padded batches must be.
FILLS = {"library call by call": 1.0, "library bucketed": 0.5, "library padded": 0.0}


@dataclass(frozen=True)
class Path:
    """One way to run a model."""

    kind: str  # ours: an engine, STEP or LOOP; a peer's: "unpadded", or a key of FILLS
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
    precisions = [trained] if mode == "training" else ["int8", *["bf16"] * bf16, "fp32"]
    # A call at a time stays in the cache, which on a CPU can outweigh all that packing saves.
    return [Path(kind, p) for p in precisions for kind in ("unpadded", "library call by call")]


def workloads(mode: Mode) -> list[str]:
    """Cheapest first."""
    names = WORKLOADS if mode == "inference" else BATCHES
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


def jobs(rows: Rows, gpu: bool, bf16: bool) -> Iterator[Job]:
    """Most needed first. It reads `rows` as it goes, so give it each result before the next job.

    Every path runs the target workload. Only a model's fastest there goes on to the others.
    """
    choices = [
        [Job(mode, TARGET, model, path) for path in paths(model, mode, gpu, bf16)]
        for mode in MODES
        for model in MODELS
    ]
    for equally_likely in zip_longest(*choices):
        yield from filter(None, equally_likely)

    def fastest(mode: Mode, model: str) -> list[Path]:
        timed = rows.get(mode, {}).get(TARGET, {}).get(model, {})
        ran = [p for p in paths(model, mode, gpu, bf16) if "p50_ms" in timed.get(p.name, {})]
        return sorted(ran, key=lambda path: timed[path.name]["p50_ms"])[:1]

    for mode in MODES:
        for workload in workloads(mode):
            for model in MODELS if workload != TARGET else ():
                yield from (Job(mode, workload, model, path) for path in fastest(mode, model))
