"""A peer in torch, at inference and in training, on the same batches as ours.

Whatever can be made ready ahead for a batch of known lengths is, outside the timing. On a GPU an
unpadded path is one CUDA graph of exactly that shape, a whole training step included.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from perf.against_peers.grid import FILLS, Path
from perf.against_peers.meters import Bench, Memory, Trial, relative_error
from perf.against_peers.peer_models import counts, exact_logits, new_peer, probe_logits
from perf.against_peers.steps import Replay, mixed_precision, on_host, parts_of, training_step
from perf.device_batch import DeviceBatch
from perf.peers import PeerNetwork
from perf.workloads import LABELS

_HALVES = {"fp16": torch.float16, "bf16": torch.bfloat16}


def inference(name: str, path: Path, lengths: Sequence[int], bench: Bench) -> Trial:
    memory = Memory(bench)
    network = new_peer(name, bench, lengths)
    sizes, exact = counts(network), exact_logits(network, bench)
    _take(path, network)
    _round_weights(network, path.precision)

    def check() -> dict[str, float]:
        return {"error": relative_error(probe_logits(network, bench), exact), **sizes}

    if not bench.gpu:
        check()  # a warm-up that takes a moment, where the batch takes many seconds
    memory.forget_peak()
    parts = parts_of(lengths, network.encoder.size.vocabulary, bench)
    runs = [(_gpu_run if bench.gpu else _cpu_run)(network, part) for part in parts]
    return Trial(lambda: [run() for run in runs], memory, check)


def training(name: str, path: Path, lengths: Sequence[int], bench: Bench) -> Trial:
    memory = Memory(bench)
    network = new_peer(name, bench, lengths)
    exact = exact_logits(network, bench)
    _take(replace(path, compiled=False), network)
    with mixed_precision(path, bench):
        rounded = probe_logits(network, bench)
    _take(path, network.train())
    memory.forget_peak()

    def logits(part: DeviceBatch) -> tuple[Tensor, Tensor]:
        return _logits(network, part)

    parts = partial(parts_of, vocabulary=network.encoder.size.vocabulary, bench=bench)
    step = training_step(network, logits, parts, lengths, path, bench)
    return Trial(step, memory, lambda: {"error": relative_error(rounded, exact)})


def _take(path: Path, network: PeerNetwork) -> None:
    network.fill, network.encoder.compiled = FILLS.get(path.kind), path.compiled


def _round_weights(network: PeerNetwork, precision: str) -> None:
    if precision in _HALVES:
        network.to(_HALVES[precision])
    elif precision == "int8":
        with warnings.catch_warnings(action="ignore"):  # torch announces that this API will move
            torch.ao.quantization.quantize_dynamic(network.encoder, {nn.Linear}, inplace=True)


def _logits(network: PeerNetwork, part: DeviceBatch) -> tuple[Tensor, Tensor]:
    features = network.encode(part.tokens, part.lengths)
    return network.classify(features, part.starts, part.ends, part.call_spans)


def _cpu_run(network: PeerNetwork, part: DeviceBatch) -> Callable[[], object]:
    """It pools by slices, as `span_max_pool` on a CPU also finds where each maximum is."""
    tokens_of_spans = (part.ends - part.starts).tolist()
    spans_of_calls = part.call_spans.diff().tolist()

    def max_pooled(rows: Tensor, lengths: list[int]) -> Tensor:
        return torch.stack([span.amax(0) for span in rows.split(lengths)])

    @torch.no_grad()
    def run() -> object:
        utterances = max_pooled(network.encode(part.tokens, part.lengths), tokens_of_spans)
        return on_host(network.heads(max_pooled(utterances, spans_of_calls), utterances))

    return run


def _gpu_run(network: PeerNetwork, part: DeviceBatch) -> Callable[[], object]:
    """From tokens on the host to logits on the host, as our engines go."""
    tokens = torch.from_numpy(part.packed.tokens).pin_memory()
    shapes = zip((len(part.lengths), len(part.starts)), LABELS, strict=True)
    answers = [torch.empty(shape, pin_memory=True) for shape in shapes]

    @torch.no_grad()
    def run() -> None:
        part.tokens.copy_(tokens, non_blocking=True)
        for answer, logits in zip(answers, _logits(network, part), strict=True):
            answer.copy_(logits.float(), non_blocking=True)

    # Longformer's and Reformer's libraries read values back, which no graph may do.
    return Replay(run) if network.fill is None else run
