"""Replays the fused network as a CUDA graph: one copy in, one launch and one copy out a batch."""

import numpy as np
import torch
from torch import Tensor

from utterly_kernels.span_pool.kernels import pool_spans
from utterly_models.calls.inference import FusedEncoder
from utterly_runtime.calls.packing import Packed
from utterly_runtime.engine import Budget

_FEWEST_TOKENS = 512
_USUAL_TOKENS_A_SPAN = 4  # or more; a batch of shorter spans gets a graph with a span a token


class GraphedPooling:
    """Captures a graph for each power of two of tokens, when a batch first needs it."""

    def __init__(self, encoder: FusedEncoder, budget: Budget, device: torch.device) -> None:
        self._encoder, self._budget, self._device = encoder, budget, device
        self._buckets: dict[tuple[int, int], _Bucket] = {}
        # One graph runs at a time, and its result is copied at once, so all share their memory.
        self._memory = torch.cuda.graph_pool_handle()

    def __call__(self, batch: Packed) -> Tensor:
        """fp32 [S, features]."""
        tokens = max(_FEWEST_TOKENS, 1 << (len(batch.tokens) - 1).bit_length())
        spans = tokens // _USUAL_TOKENS_A_SPAN
        size = (tokens, spans if len(batch.starts) <= spans else tokens)
        with torch.cuda.device(self._device):
            if size not in self._buckets:
                bucket = _Bucket(*size, self._budget.sequences)
                bucket.capture(self._encoder, self._memory)
                self._buckets[size] = bucket
            return self._buckets[size].run(batch)


class _Bucket:
    def __init__(self, tokens: int, spans: int, sequences: int) -> None:
        # tokens, starts, ends and offsets in one buffer; offsets last, to keep the rest aligned.
        self._cuts = [tokens, tokens + spans, tokens + 2 * spans]
        self._staged = torch.zeros(self._cuts[-1] + sequences + 1, dtype=torch.int32).pin_memory()
        self._fields = np.split(self._staged.numpy(), self._cuts)
        self._inputs = self._staged.cuda()
        self._graph = torch.cuda.CUDAGraph()

    def capture(self, encoder: FusedEncoder, memory: "torch.cuda._POOL_HANDLE") -> None:
        def pool() -> Tensor:
            tokens, starts, ends, offsets = self._inputs.tensor_split(self._cuts)
            return pool_spans(encoder(tokens, offsets), starts, ends)

        pool()  # compiles the kernels, which a capture must not
        with torch.cuda.graph(self._graph, memory, capture_error_mode="thread_local"):
            self._inputs.copy_(self._staged, non_blocking=True)
            self._maxima = pool().float()

    def run(self, batch: Packed) -> Tensor:
        # What is left over becomes empty spans and empty sequences.
        arrays = (batch.tokens, batch.starts, batch.ends, batch.offsets)
        for field, values, filler in zip(
            self._fields, arrays, (0, 0, 0, len(batch.tokens)), strict=True
        ):
            field[: len(values)] = values
            field[len(values) :] = filler
        self._graph.replay()
        maxima = self._maxima[: len(batch.starts)].clone()
        torch.cuda.current_stream().synchronize()
        return maxima
