"""Our network: on the engines that users get, and in the training step that the peers take."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor

from perf.against_peers.grid import Path
from perf.against_peers.meters import PROBE, Bench, Memory, Trial, relative_error
from perf.against_peers.steps import calls_of, mixed_precision, on_host, parts_of, training_step
from perf.device_batch import DeviceBatch
from perf.workloads import LABELS
from utterly_models.calls.network import CallNetwork, Conv
from utterly_models.calls.recipe import RECIPES
from utterly_models.engines import open_engine
from utterly_runtime.arrays import Float32
from utterly_runtime.bundle import WEIGHTS, Bundle
from utterly_runtime.calls.kind import CallKind
from utterly_runtime.calls.packing import SpannedTokens, pack
from utterly_runtime.calls.windows import call_logits


def inference(path: Path, lengths: Sequence[int], bench: Bench) -> Trial:
    """The timing includes the packing, and the windows of a long call."""
    memory, kind = Memory(bench), CallKind(Bundle(bench.bundle))
    architecture, heads = kind.settings.architecture, kind.heads
    engine = open_engine(kind, path.kind, device=bench.device.type)

    def logits(calls: Sequence[SpannedTokens]) -> list[Float32]:
        runs = call_logits(engine, heads, calls, architecture.receptive_field)
        found = [(run.calls, run.utterances) for run in runs]
        return [np.concatenate(level) for level in zip(*found, strict=True)]

    def check() -> dict[str, float]:
        weights = safetensors.numpy.load(kind.bundle.read(WEIGHTS))
        network = CallNetwork.from_weights(architecture, weights)
        convs = (module for module in network.modules() if isinstance(module, Conv))
        found = logits(calls_of(PROBE, architecture.vocabulary))
        return {
            "error": relative_error(found, _probe_logits(network)),
            "parameters": sum(weight.numel() for weight in network.parameters()),
            "macs_per_token": sum(conv.direction.numel() for conv in convs),
        }

    calls = calls_of(lengths, architecture.vocabulary)
    memory.forget_peak()
    for _ in range(3 if bench.gpu else 0):  # the engine captures its CUDA graphs
        logits(calls)
    return Trial(lambda: logits(calls), memory, check)


def training(path: Path, lengths: Sequence[int], bench: Bench) -> Trial:
    architecture, memory = CallKind(Bundle(bench.bundle)).settings.architecture, Memory(bench)
    with bench.device:
        network = CallNetwork(architecture, *LABELS, dropout=RECIPES["small"].dropout)
    memory.forget_peak()

    def logits(part: DeviceBatch) -> tuple[Tensor, Tensor]:
        return network.forward(*part.inputs)

    parts = partial(parts_of, vocabulary=architecture.vocabulary, bench=bench)
    step = training_step(network, logits, parts, lengths, path, bench)
    return Trial(step, memory, partial(training_error, network, path, bench))


def training_error(network: CallNetwork, path: Path, bench: Bench) -> dict[str, float]:
    with mixed_precision(path, bench):
        result = _probe_logits(network.eval())
    exact = CallNetwork.from_weights(
        network.architecture, {name: w.cpu() for name, w in network.folded_weights().items()}
    )
    network.train()
    return {"error": relative_error(result, _probe_logits(exact))}


@torch.no_grad()
def _probe_logits(network: CallNetwork) -> list[Float32]:
    probe = pack(calls_of(PROBE, network.architecture.vocabulary))
    return on_host(network.forward(*DeviceBatch(probe, network.embedding.weight.device).inputs))
