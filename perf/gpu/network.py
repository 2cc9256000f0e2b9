"""The whole network with our kernels and without them: inference in fp16, training in bf16.

Inference runs from tokens to both heads' logits, and gives the utterances'. A training step has
weight norm, both heads, the loss, the backward pass and AdamW.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from perf.device_batch import DeviceBatch
from perf.eager_calls import EagerNetwork
from perf.gpu.cases import Case, Path, on_gpu, packed_calls
from perf.gpu.folded_cudnn import FoldedCudnnPath
from perf.workloads import EIGHT_CALLS, LABELS, call_lengths, chat_lengths
from utterly_models.calls.engine import TorchEngine
from utterly_models.calls.gpu.cudnn_path import CudnnPath
from utterly_models.calls.gpu.inputs import Bucket, Inputs, rows_of
from utterly_models.calls.gpu.paths import CallPath, Paths
from utterly_models.calls.gpu.runner import forward
from utterly_models.calls.graphed_training import fastest_training_forward
from utterly_models.calls.network import CallNetwork, Conv
from utterly_models.calls.reference import reference_output
from utterly_models.gpu import device
from utterly_models.gpu.proof import prove
from utterly_models.gpu.trials import WHOLE
from utterly_runtime.calls.architecture import PRESETS, Architecture
from utterly_runtime.calls.graph import gap_width
from utterly_runtime.calls.packing import Packed

Result = TypeVar("Result")

_LIVE_WINDOW = 340  # the receptive field of `small`, and an utterance


def inference(preset: str, lengths: Sequence[int]) -> Case:
    network = _network(preset).eval().requires_grad_(False)
    architecture, weights = network.architecture, network.folded_weights()
    batch = packed_calls(lengths, architecture.vocabulary)
    engine, gpu = TorchEngine(architecture, weights, "cuda"), device.gpu_of("cuda")
    assert gpu
    proof = prove(TorchEngine.candidates(architecture, weights, gpu))
    size = min((s for s in proof.chosen if s >= len(batch.tokens)), default=max(proof.chosen))
    paths, call_spans = Paths(architecture, weights, gpu.like), on_gpu(batch.span_offsets)

    def to_logits(path: CallPath, bucket: Bucket, *, compiled: bool = False) -> Path:
        run = partial(forward, path, paths.heads)
        launch = partial(_compiled(run) if compiled else run, _inputs(bucket, batch))
        first = bucket.sequences * LABELS[0]
        return lambda: launch().logits.narrow(0, first, len(batch.starts) * LABELS[1])

    def with_heads(max_pooled: Path) -> Path:
        def run() -> Tensor:
            spans = max_pooled().float()
            calls = torch.segment_reduce(spans, "max", offsets=call_spans, unsafe=True)
            return paths.heads(spans, calls)[0].flatten()

        return run

    graphed = {}
    for trial in proof.trials:
        if trial.part == WHOLE and trial.tokens == size and trial.right:
            path = paths.open(trial)
            graphed[trial.path] = to_logits(
                path, Bucket.holding(batch, path.gap, engine.batch_limits)
            )
    snug = _snug_bucket(batch, architecture)
    graphed["cudnn_compiled"] = to_logits(paths.cudnn, snug, compiled=True)
    graphed["cudnn_folded"] = to_logits(FoldedCudnnPath.of(paths.cudnn), snug, compiled=True)
    if find_spec("tensorrt"):
        from perf.gpu.tensorrt_plan import TensorRTPath

        graphed["tensorrt"] = with_heads(TensorRTPath(network, batch))
    launched = {"eager": with_heads(_eager(network, batch))}
    if len(batch.tokens) <= engine.batch_limits.tokens:
        launched["engine"] = lambda: torch.from_numpy(engine(batch).utterance_logits).flatten()

    def exact() -> Tensor:
        output = reference_output(copy.deepcopy(network).double(), batch)
        return torch.from_numpy(output.utterance_logits).flatten()

    return Case(graphed, exact, _forward_flops(network, len(batch.tokens)), launched=launched)


def _snug_bucket(batch: Packed, architecture: Architecture) -> Bucket:
    """A rival's: for this batch alone, so that it works on no padding."""
    gap = gap_width(architecture)
    rows = rows_of(batch, gap)
    return Bucket(rows + -rows % 8, len(batch.starts), len(batch.offsets) - 1, gap)


def _inputs(bucket: Bucket, batch: Packed) -> Inputs[Tensor]:
    return Inputs(*map(on_gpu, bucket.fields(bucket.staged(batch))))


def _eager(network: CallNetwork, batch: Packed) -> Path:
    """`nn.Conv1d` on a padded batch."""
    weights = {name: w.cpu().numpy() for name, w in network.folded_weights().items()}
    eager = EagerNetwork(network.architecture, weights).cuda().half().requires_grad_(False)
    lengths = np.diff(batch.offsets)
    mask = torch.arange(lengths.max(), device="cuda") < on_gpu(lengths)[:, None]
    padded = torch.zeros_like(mask, dtype=torch.int32).masked_scatter(mask, on_gpu(batch.tokens))
    rows, bounds = mask.flatten().nonzero()[:, 0], on_gpu([*batch.starts, len(batch.tokens)])

    def run() -> Tensor:
        features = eager(padded, None if lengths.min() == lengths.max() else mask[:, None])
        return torch.segment_reduce(
            features.flatten(0, 1)[rows], "max", offsets=bounds, unsafe=True
        )

    return run


def training(preset: str, lengths: Sequence[int]) -> Case:
    original = _network(preset)
    packed = packed_calls(lengths, original.architecture.vocabulary)
    batch = DeviceBatch(packed, torch.device("cuda"))
    stream = _inputs(_snug_bucket(packed, original.architecture), packed)

    def on_kernels(network: CallNetwork) -> Path:
        return lambda: batch.loss(*network(*batch.inputs))

    def as_shipped(network: CallNetwork) -> Path:
        fastest = fastest_training_forward(network)
        return lambda: batch.loss(*fastest(*batch.inputs))

    def on_cudnn(network: Any) -> Path:
        convs = [(name, conv) for name, conv in network.named_modules() if isinstance(conv, Conv)]

        def loss() -> Tensor:
            weights = {"embedding.weight": network.embedding.weight}
            for name, conv in convs:
                weights |= {f"{name}.weight": conv.weight, f"{name}.bias": conv.bias}
            utterances, calls = CudnnPath(network.architecture, weights)(stream)
            return batch.loss(network.call_head(calls), network.utterance_head(utterances))

        return loss

    def step(make_loss: Callable[[Any], Path], dtype: torch.dtype = torch.float32) -> Path:
        network = copy.deepcopy(original).to(dtype)
        return _step(network, make_loss(network))

    graphed = {
        "triton": step(on_kernels),
        "triton_compiled": step(lambda network: _compiled(on_kernels(network))),
        "cudnn_compiled": step(lambda network: _compiled(on_cudnn(network))),
    }
    launched = {"as_shipped": step(as_shipped), "eager": step(on_cudnn)}
    flops = 3 * _forward_flops(original, len(batch.tokens))
    return Case(graphed, lambda: step(on_kernels, torch.float64)(), flops, launched=launched)


def _step(network: CallNetwork, loss: Path) -> Path:
    """Gives the embedding's gradient. The rate is zero, so that every run does the same work."""
    optimizer = torch.optim.AdamW(network.parameters(), lr=0.0, fused=True, capturable=True)

    def run() -> Tensor:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            value = loss()
        value.backward()
        optimizer.step()
        assert network.embedding.weight.grad is not None
        return network.embedding.weight.grad

    return run


def _network(preset: str) -> CallNetwork:
    torch.backends.cudnn.benchmark = True
    torch.compiler.reset()
    with torch.device("cuda"):
        return CallNetwork(PRESETS[preset], *LABELS)


def _compiled(function: Callable[..., Result]) -> Callable[..., Result]:
    # Its tuning is not kept on disk, where a run beside others may have left a poor choice.
    return torch.compile(function, dynamic=False, options={"autotune_local_cache": False})


def _forward_flops(network: CallNetwork, tokens: int) -> int:
    convs = (module for module in network.modules() if isinstance(module, Conv))
    return 2 * tokens * sum(conv.direction.numel() for conv in convs)


INFERENCE: Mapping[str, Callable[[], Case]] = {
    "small, one live update": partial(inference, "small", [_LIVE_WINDOW]),
    "small, 1 call": partial(inference, "small", [1112]),
    "small, 8 chats": partial(inference, "small", chat_lengths(8)),
    "small, 8 calls": partial(inference, "small", EIGHT_CALLS),
    "small, 64 chats": partial(inference, "small", chat_lengths(64)),
    "small, 64 calls": partial(inference, "small", call_lengths(64)),
    "small, 8 x 4,096": partial(inference, "small", [4096] * 8),
    "large, 8 calls": partial(inference, "large", EIGHT_CALLS),
    "large, 8 x 4,096": partial(inference, "large", [4096] * 8),
}

TRAINING: Mapping[str, Callable[[], Case]] = {
    "small, 8 calls": partial(training, "small", EIGHT_CALLS),
    "small, 8 x 4,096": partial(training, "small", [4096] * 8),
}
