"""A peer at inference and in training, on the same batches as ours.

Whatever can be made ready ahead for a batch of known lengths is, outside the timing. On a GPU an
unpadded path is one CUDA graph of exactly that shape, a whole training step included.
"""

import copy
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor, nn

from perf.against_peers.grid import FILLS, Path
from perf.against_peers.meters import PROBE, Bench, Measured, Memory, relative_error, time_laps
from perf.against_peers.steps import mixed_precision, parts_of, time_steps
from perf.device_batch import DeviceBatch
from perf.gpu.timing import captured
from perf.peers import ENCODERS, PeerNetwork, Size
from perf.workloads import LABELS
from utterly_kernels import span_max_pool
from utterly_runtime.arrays import Float32

_HALVES = {"fp16": torch.float16, "bf16": torch.bfloat16}
_TINY = {"layers": 2, "heads": 2, "width": 32, "feed_forward": 64, "vocabulary": 100}


def inference(name: str, path: Path, lengths: Sequence[int], bench: Bench, check: bool) -> Measured:
    network, memory = _fresh(name, lengths, bench)
    size, vocabulary = _size(network), network.encoder.size.vocabulary
    [probe] = parts_of(PROBE, vocabulary, bench)
    exact = _exact(network, probe) if check else None
    _take(path, network)
    _round_weights(network, path.precision)
    if not bench.gpu:
        _probed(network, probe)  # a warm-up that takes a moment, where the batch takes many seconds
    memory.forget_peak()
    poolers = [_pooler(network, part, bench) for part in parts_of(lengths, vocabulary, bench)]
    with torch.no_grad():
        milliseconds = time_laps(lambda: [pool() for pool in poolers], bench, int(bench.gpu))
    peak_mb = memory.peak_mb
    if exact is None:
        return Measured(milliseconds, peak_mb)
    error = relative_error(_probed(network, probe), exact)
    return Measured(milliseconds, peak_mb, {"error": error, **size})


def training(name: str, path: Path, lengths: Sequence[int], bench: Bench, check: bool) -> Measured:
    network, memory = _fresh(name, lengths, bench)
    parts = partial(parts_of, vocabulary=network.encoder.size.vocabulary, bench=bench)
    checked = {}
    if check:
        [probe] = parts(PROBE)
        exact = _exact(network, probe)
        _take(replace(path, compiled=False), network)
        with mixed_precision(path, bench):
            checked["error"] = relative_error(_probed(network, probe), exact)
    _take(path, network.train())
    memory.forget_peak()

    def logits(part: DeviceBatch) -> tuple[Tensor, Tensor]:
        features = network.encode(part.tokens, part.lengths)
        return network.classify(features, part.starts, part.ends, part.call_spans)

    milliseconds = time_steps(network, logits, parts, lengths, path, bench)
    return Measured(milliseconds, memory.peak_mb, checked)


def _fresh(name: str, lengths: Sequence[int], bench: Bench) -> tuple[PeerNetwork, Memory]:
    """A network of the job's own, and a meter that counts its weights."""
    size = ENCODERS[name].SIZE
    size = replace(size, positions=max(size.positions, *lengths), **(_TINY if bench.tiny else {}))
    original = _built(name, size, bench.device)
    memory = Memory(bench)
    return copy.deepcopy(original), memory


@lru_cache(maxsize=1)
def _built(name: str, size: Size, device: torch.device) -> PeerNetwork:
    torch.manual_seed(0)
    with device:
        return PeerNetwork(ENCODERS[name](size), *LABELS).to(device).eval()


def _size(network: PeerNetwork) -> dict[str, float]:
    """The products are the linear layers' alone. Attention comes on top."""
    used = (
        layer
        for name, layer in network.encoder.named_modules()
        if isinstance(layer, nn.Linear) and not name.endswith("_global")  # Longformer's spares
    )
    return {
        "parameters": sum(weight.numel() for weight in network.parameters()),
        "products_a_token": sum(layer.weight.numel() for layer in used),
    }


def _take(path: Path, network: PeerNetwork) -> None:
    network.fill, network.encoder.compiled = FILLS.get(path.kind), path.compiled


def _round_weights(network: PeerNetwork, precision: str) -> None:
    if precision in _HALVES:
        network.to(_HALVES[precision])
    elif precision == "int8":
        with warnings.catch_warnings(action="ignore"):  # torch announces that this API will move
            torch.ao.quantization.quantize_dynamic(network.encoder, {nn.Linear}, inplace=True)


def _exact(network: PeerNetwork, probe: DeviceBatch) -> Float32:
    """The library's forward in fp32, a call at a time."""
    network.fill = 1.0
    return _probed(network, probe)


@torch.no_grad()
def _probed(network: PeerNetwork, probe: DeviceBatch) -> Float32:
    features = []
    for tokens in probe.tokens.split(probe.lengths):
        torch.manual_seed(0)  # Reformer hashes at random
        features.append(network.encode(tokens, [len(tokens)]))
    return span_max_pool(torch.cat(features), probe.starts, probe.ends).float().cpu().numpy()


def _pooler(network: PeerNetwork, part: DeviceBatch, bench: Bench) -> Callable[[], object]:
    """From tokens on the host to the utterances' maxima on the host, as our engines go."""
    if not bench.gpu:
        return lambda: np.maximum.reduceat(
            network.encode(part.tokens, part.lengths).float().numpy(), part.packed.starts
        )
    return _GpuPooler(network, part)


class _GpuPooler:
    def __init__(self, network: PeerNetwork, part: DeviceBatch) -> None:
        self._network, self._part = network, part
        self._tokens = torch.from_numpy(part.packed.tokens).pin_memory()
        self._maxima = torch.empty(len(part.starts), network.encoder.features, pin_memory=True)
        # Longformer's and Reformer's libraries read values back, which no graph may do.
        self._graph = captured(self._pool) if network.fill is None else None

    def __call__(self) -> None:
        if self._graph is None:
            self._pool()
        else:
            self._graph.replay()

    @torch.no_grad()
    def _pool(self) -> None:
        part = self._part
        part.tokens.copy_(self._tokens, non_blocking=True)
        features = self._network.encode(part.tokens, part.lengths)
        maxima = span_max_pool(features, part.starts, part.ends).float()
        self._maxima.copy_(maxima, non_blocking=True)
