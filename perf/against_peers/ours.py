"""Our network: on the engines that users get, and in the training step that the peers take."""

from collections.abc import Callable, Sequence
from functools import partial

import safetensors.numpy
import torch
from torch import Tensor

from perf.against_peers.grid import Path
from perf.against_peers.meters import PROBE, Bench, Measured, Memory, relative_error, time_laps
from perf.against_peers.steps import mixed_precision, parts_of, time_steps
from perf.device_batch import DeviceBatch
from perf.workloads import LABELS, token_sequences
from utterly_kernels import span_max_pool
from utterly_models.calls.network import CallNetwork, Conv
from utterly_models.calls.recipe import RECIPES
from utterly_models.engines import open_engine
from utterly_runtime.arrays import Float32
from utterly_runtime.bundle import WEIGHTS, Bundle
from utterly_runtime.calls.architecture import Architecture
from utterly_runtime.calls.packing import CallEngine, Packed, SpannedTokens, pack
from utterly_runtime.calls.settings import CallSettings
from utterly_runtime.calls.windows import span_maxima


def inference(path: Path, lengths: Sequence[int], bench: Bench, check: bool) -> Measured:
    bundle, memory = Bundle(bench.bundle), Memory(bench)
    architecture = bundle.settings("calls", CallSettings).architecture
    engine = open_engine(bundle, path.kind, device=bench.device.type)
    work = _engine_runs(engine, token_sequences(lengths, architecture.vocabulary), architecture)
    memory.forget_peak()
    milliseconds = time_laps(work, bench, warmups=3 if bench.gpu else 1)
    peak_mb = memory.peak_mb
    if not check:
        return Measured(milliseconds, peak_mb)
    network = CallNetwork.from_weights(architecture, safetensors.numpy.load(bundle.read(WEIGHTS)))
    probe = pack(token_sequences(PROBE, architecture.vocabulary))
    convs = (module for module in network.modules() if isinstance(module, Conv))
    checked = {
        "error": relative_error(engine(probe), _maxima(network, probe)),
        "parameters": sum(weight.numel() for weight in network.parameters()),
        "products_a_token": sum(conv.direction.numel() for conv in convs),
    }
    return Measured(milliseconds, peak_mb, checked)


def _engine_runs(
    engine: CallEngine, sequences: Sequence[SpannedTokens], architecture: Architecture
) -> Callable[[], object]:
    if max(len(sequence.tokens) for sequence in sequences) > engine.budget.tokens:
        return lambda: sum(1 for _ in span_maxima(engine, sequences, architecture.reach))
    batches = list(map(pack, engine.budget.batches(sequences, lambda each: len(each.tokens))))
    return lambda: sum(len(engine(batch)) for batch in batches)


def training(path: Path, lengths: Sequence[int], bench: Bench, check: bool) -> Measured:
    architecture = Bundle(bench.bundle).settings("calls", CallSettings).architecture
    memory = Memory(bench)
    with bench.device:
        network = CallNetwork(architecture, *LABELS, dropout=RECIPES["small"].dropout)
    memory.forget_peak()

    def logits(part: DeviceBatch) -> tuple[Tensor, Tensor]:
        return network.forward(*part.inputs)

    parts = partial(parts_of, vocabulary=architecture.vocabulary, bench=bench)
    milliseconds = time_steps(network, logits, parts, lengths, path, bench)
    peak_mb = memory.peak_mb
    return Measured(milliseconds, peak_mb, training_error(network, path, bench) if check else {})


def training_error(network: CallNetwork, path: Path, bench: Bench) -> dict[str, float]:
    probe = pack(token_sequences(PROBE, network.architecture.vocabulary))
    with mixed_precision(path, bench):
        result = _maxima(network.eval(), probe)
    exact = CallNetwork.from_weights(
        network.architecture, {name: w.cpu() for name, w in network.folded_weights().items()}
    )
    return {"error": relative_error(result, _maxima(exact, probe))}


@torch.no_grad()
def _maxima(network: CallNetwork, batch: Packed) -> Float32:
    part = DeviceBatch(batch, network.embedding.weight.device)
    features = network.encode(part.tokens, part.offsets)
    return span_max_pool(features, part.starts, part.ends).float().cpu().numpy()
