"""Runs batches on one path: a copy in, the replay of a CUDA graph, and the logits' copy out."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from utterly_models.calls.gpu.heads import Heads
from utterly_models.calls.gpu.inputs import Bucket, Inputs
from utterly_models.calls.gpu.paths import CallPath
from utterly_models.gpu.device import Gpu
from utterly_runtime.calls.packing import CallOutput, Packed
from utterly_runtime.engines.interface import BatchLimits


class Results(NamedTuple):
    logits: Tensor  # flat, with the calls' before the spans', so that padding comes last
    spans: Tensor  # [spans, features]
    calls: Tensor  # [sequences, features]


class Graph(NamedTuple):
    buffer: Tensor  # its inputs
    replay: Callable[[], Results]


def forward(path: CallPath, heads: Heads, inputs: Inputs[Tensor]) -> Results:
    spans, calls = path(inputs)
    of_spans, of_calls = heads(spans, calls)
    return Results(torch.cat([of_calls.flatten(), of_spans.flatten()]), spans, calls)


class Runner:
    """Use it within `Gpu.working`, and launch on one GPU from one thread at a time.

    A graph's buffers on the device serve every batch, as the queue keeps their uses in order.
    On the host each batch has its own, so any number can be under way.
    """

    def __init__(self, path: CallPath, heads: Heads, gpu: Gpu, batch_limits: BatchLimits) -> None:
        self._path, self._heads, self._gpu, self._batch_limits = path, heads, gpu, batch_limits
        self._graphs: dict[Bucket, Graph] = {}

    def bucket(self, batch: Packed) -> Bucket:
        return Bucket.holding(batch, self._path.gap, self._batch_limits)

    def graph(self, bucket: Bucket) -> Graph:
        """It is captured when it is first needed."""
        if bucket not in self._graphs:
            # Zeros are a batch of empty sequences.
            buffer = torch.zeros(bucket.length, dtype=torch.int32, device=self._gpu.device)
            work = partial(forward, self._path, self._heads, bucket.fields(buffer))
            self._graphs[bucket] = Graph(buffer, self._gpu.capture(work))
        return self._graphs[bucket]

    def launch(self, batch: Packed) -> Callable[[], CallOutput]:
        gpu, bucket = self._gpu, self.bucket(batch)
        graph = self.graph(bucket)
        staged = gpu.pinned([bucket.length], torch.int32)
        bucket.stage(batch, staged.numpy())
        graph.buffer.copy_(staged, non_blocking=True)
        results = graph.replay()

        spans, sequences = len(batch.starts), len(batch.offsets) - 1
        span_labels, call_labels = self._heads.labels
        width, cut = results.spans.shape[1], bucket.sequences * call_labels
        wanted = [results.logits[: cut + spans * span_labels]]
        is_span = batch.kept < spans
        places = []  # among the kept rows
        for rows, first, here in ((results.spans, 0, is_span), (results.calls, spans, ~is_span)):
            if here.any():
                wanted.append(rows.index_select(0, gpu.upload(batch.kept[here] - first)))
                places.append(here)
        arrays = gpu.download(wanted)

        def output() -> CallOutput:
            logits, *kept = arrays()
            features = np.empty((len(is_span), width), np.float32)
            for here, rows in zip(places, kept, strict=True):
                features[here] = rows
            return CallOutput(
                logits[cut:].reshape(spans, span_labels),
                logits[: sequences * call_labels].reshape(sequences, call_labels),
                features,
            )

        return output
