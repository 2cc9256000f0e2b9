"""A peer at inference on ONNX Runtime."""

import json
from collections.abc import Sequence

import numpy as np

from perf.against_peers.exports import HEADS, LIBRARY, exported
from perf.against_peers.grid import GRAPHS, Path
from perf.against_peers.meters import PROBE, Bench, Memory, Trial, relative_error
from perf.against_peers.peer_models import size_of
from perf.against_peers.steps import calls_of
from perf.peers import TIMED_ENCODERS
from perf.peers.graphs import PeerSessions
from utterly_runtime.arrays import Float32
from utterly_runtime.calls.packing import SpannedTokens


def inference(name: str, path: Path, lengths: Sequence[int], bench: Bench) -> Trial:
    folder, vocabulary = exported(name, bench), size_of(name, bench).vocabulary
    library = json.loads((folder / LIBRARY).read_bytes())
    memory = Memory(bench)
    graph = folder / f"{GRAPHS[path.kind]}.onnx"
    sessions = PeerSessions(graph, folder / HEADS, TIMED_ENCODERS[name].windows)

    def logits(calls: Sequence[SpannedTokens]) -> list[Float32]:
        found = [sessions.logits(call.tokens, call.bounds[:-1]) for call in calls]
        return [np.concatenate(level) for level in zip(*found, strict=True)]

    def check() -> dict[str, float]:
        error = relative_error(logits(calls_of(PROBE, vocabulary)), library["logits"])
        return {"error": error, **library["counts"]}

    memory.forget_peak()
    check()  # a warm-up, as the paths in torch have
    calls = calls_of(lengths, vocabulary)
    return Trial(lambda: logits(calls), memory, check)
