"""The torch engine for calls: our kernels in fp16 as CUDA graphs, or plain torch elsewhere."""

import threading
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from utterly_kernels import span_max_pool
from utterly_kernels.arguments import uses_triton
from utterly_models.calls.heads import Heads
from utterly_models.calls.network import CallNetwork, Weights
from utterly_runtime.calls.architecture import Architecture
from utterly_runtime.calls.packing import CPU_BUDGET, GPU_BUDGET, CallOutput, Packed
from utterly_runtime.engine import Budget, Engine, Precision
from utterly_runtime.errors import InputError


class TorchEngine(Engine[Packed, CallOutput]):
    def __init__(self, architecture: Architecture, weights: Weights, device: str) -> None:
        on_gpu = torch.device(device).type == "cuda"
        self._budget = GPU_BUDGET if on_gpu else CPU_BUDGET
        self._precision: Precision = "fp16" if on_gpu else "fp32"
        self._vocabulary = architecture.vocabulary
        self._lock = threading.Lock()
        like = torch.empty(0, device=device, dtype=torch.float16 if on_gpu else torch.float32)
        self._heads = Heads(weights, architecture.features, like.device)
        self._pool: Callable[[Packed], Tensor]
        if uses_triton(None, like):
            from utterly_models.calls.cuda_graphs import GraphedPooling
            from utterly_models.calls.inference import FusedEncoder

            encoder = FusedEncoder(architecture, weights, like.device, like.dtype)
            self._pool = GraphedPooling(encoder, self.budget, like.device)
        else:
            self._pool = partial(_pool, CallNetwork.from_weights(architecture, weights).to(like))

    @property
    def budget(self) -> Budget:
        return self._budget

    @property
    def precision(self) -> Precision:
        return self._precision

    def __call__(self, batch: Packed, /) -> CallOutput:
        if not 0 <= batch.tokens.min() <= batch.tokens.max() < self._vocabulary:
            raise InputError(f"a token lies outside the vocabulary of {self._vocabulary}")
        if len(batch.tokens) > self.budget.tokens or len(batch.offsets) > self.budget.sequences + 1:
            raise InputError(f"the batch is larger than the engine's {self.budget}")
        with self._lock, torch.no_grad():
            spans = self._pool(batch)
            bounds = torch.tensor(batch.span_offsets, device=spans.device)
            calls = span_max_pool(spans, bounds[:-1], bounds[1:])
            kept = torch.cat([spans, calls])[torch.tensor(batch.kept, device=spans.device)]
            return CallOutput(*(t.cpu().numpy() for t in (*self._heads(spans, calls), kept)))


def _pool(network: CallNetwork, batch: Packed) -> Tensor:
    device = network.embedding.weight.device
    arrays = (batch.tokens, batch.offsets, batch.starts, batch.ends)
    tokens, offsets, starts, ends = (torch.tensor(array, device=device) for array in arrays)
    return span_max_pool(network.encode(tokens, offsets), starts, ends).float()
