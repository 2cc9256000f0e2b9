"""The whole network with our kernels and without them: inference in fp16, training in bf16.

Inference runs from tokens to the utterances' maxima. A training step has weight norm, both heads,
the loss, the backward pass and AdamW.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor

from perf.device_batch import DeviceBatch
from perf.eager_calls import EagerNetwork
from perf.gpu.cases import Case, Path, on_gpu, packed_calls
from perf.gpu.cudnn import CudnnEncoder, gap_packed
from perf.workloads import EIGHT_CALLS, LABELS, call_lengths, chat_lengths
from utterly_kernels import span_max_pool
from utterly_kernels.arguments import autocast
from utterly_models.calls.engine import TorchEngine
from utterly_models.calls.graphed_training import fastest_training_forward
from utterly_models.calls.inference import FusedEncoder
from utterly_models.calls.network import CallNetwork, Conv
from utterly_runtime.calls.architecture import PRESETS
from utterly_runtime.calls.packing import Packed

_LIVE_WINDOW = 340  # twice the reach of `small`, and an utterance


def inference(preset: str, lengths: Sequence[int]) -> Case:
    network = _network(preset).eval().requires_grad_(False)
    architecture, weights = network.architecture, network.folded_weights()
    batch = packed_calls(lengths, architecture.vocabulary)
    tokens, offsets, starts, ends = map(on_gpu, astuple(batch))
    stream = gap_packed(batch, network)
    ours = FusedEncoder(architecture, weights, tokens.device, torch.float16)
    graphed: dict[str, Path] = {
        "triton": lambda: span_max_pool(ours(tokens, offsets), starts, ends),
        "cudnn_compiled": partial(_compiled(CudnnEncoder(network).frozen(folded=False)), stream),
        "cudnn_folded": partial(_compiled(CudnnEncoder(network).frozen(folded=True)), stream),
    }
    if find_spec("tensorrt"):
        from perf.gpu.tensorrt_plan import TensorRTPath

        graphed["tensorrt"] = TensorRTPath(network, batch)
    launched = {"eager": _eager(network, batch)}
    engine = TorchEngine(architecture, weights, "cuda")
    if len(tokens) <= engine.budget.tokens:
        launched["engine"] = lambda: torch.from_numpy(engine(batch))

    def exact() -> Tensor:
        features = copy.deepcopy(network).double().encode(tokens, offsets)
        return span_max_pool(features, starts, ends)

    return Case(graphed, exact, _forward_flops(network, len(tokens)), launched=launched)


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
    batch, stream = DeviceBatch(packed, torch.device("cuda")), gap_packed(packed, original)

    def on_kernels(network: CallNetwork) -> Path:
        return lambda: batch.loss(*network(*batch.inputs))

    def as_shipped(network: CallNetwork) -> Path:
        forward = fastest_training_forward(network)
        return lambda: batch.loss(*forward(*batch.inputs))

    def on_cudnn(network: Any) -> Path:
        encoder = CudnnEncoder(network)

        def loss() -> Tensor:
            utterances = autocast(encoder(stream))
            calls = torch.segment_reduce(utterances, "max", offsets=batch.call_spans, unsafe=True)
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


def _compiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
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
