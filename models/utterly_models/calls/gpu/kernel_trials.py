"""Tries each kernel of a call path by itself, on the sample's exact activations."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from utterly_kernels import span_max_pool
from utterly_kernels.conv.operands import GAP
from utterly_kernels.span_pool.kernels import pool_spans
from utterly_models.calls.gpu.inputs import Bucket
from utterly_models.calls.gpu.kernel_path import KernelPath, TowerConv, pool_sequences
from utterly_models.calls.gpu.sample import Sample
from utterly_models.gpu.device import Gpu
from utterly_models.gpu.trials import Trial, attempt, largest_error
from utterly_runtime.calls.packing import pack
from utterly_runtime.engines.interface import BatchLimits

# Each tile costs a compilation, so only a conv with this share of the work has rivals.
# One that pools has none, as it takes several times as long to compile.
_SHARE_FOR_RIVALS = 0.15


class Probe:
    """The sample on the device, repeated to fill a batch of so many tokens."""

    def __init__(
        self, sample: Sample, tokens: int, gap: int, gpu: Gpu, batch_limits: BatchLimits
    ) -> None:
        self.sample, self.gpu, self._repeats = sample, gpu, sample.repeats_within(tokens)
        batch = pack(sample.sequences * self._repeats)
        bucket = Bucket.holding(batch, gap, batch_limits)
        self.inputs = bucket.fields(gpu.upload(bucket.staged(batch)))
        places = np.arange(len(batch.tokens), dtype=np.int32) % len(sample.batch.tokens)
        numbered = bucket.fields(gpu.upload(bucket.staged(replace(batch, tokens=places))))
        self._sample_rows = numbered.ids - GAP  # a gap is row 0, and the sample's follow
        # On a stream every row is read again, so the gaps must be right too.
        self._rows_that_count = bucket.rows if gap else len(batch.tokens)

    def laid_out(self, values: Tensor, dtype: torch.dtype = torch.float16) -> Tensor:
        """The sample's [T, C] in the batch's rows, with zeros in the gaps."""
        rows = torch.nn.functional.pad(values, (0, 0, 1, 0)).to(self.gpu.device, dtype)
        return rows.index_select(0, self._sample_rows)

    def exact_rows(self, values: Tensor) -> Tensor:
        return self.laid_out(values, torch.float32)[: self._rows_that_count]

    def exact_max_pooled(
        self, values: Tensor, starts: Sequence[int], ends: Sequence[int]
    ) -> Tensor:
        bounds = (torch.tensor(rows, dtype=torch.int32) for rows in (starts, ends))
        max_pooled = span_max_pool(values, *bounds, backend="torch")
        return max_pooled.to(self.gpu.device).repeat(self._repeats, 1)


@dataclass(frozen=True)
class Kernel:
    part: str
    tile: str
    prepare: Callable[[Probe], Callable[[], Tensor]]  # lays out its operands, and gives the launch
    exact: Callable[[Probe], Tensor]  # the first rows of its result

    def trial(self, path: str, tokens: int, probe: Probe) -> Trial:
        def run() -> tuple[float, Callable[[], object]]:
            replay, exact = probe.gpu.capture(self.prepare(probe)), self.exact(probe)
            replay().fill_(torch.nan)  # the memory may hold another tile's right answer
            return largest_error(replay()[: len(exact)], exact), replay

        return attempt(Trial(path, tokens, self.part, self.tile), probe.gpu, run)


def kernels_of(path: KernelPath, sample: Sample, tokens: int) -> Iterator[Kernel]:
    """Every launch of the path, with each tile that it may take at this size."""
    macs = sum(conv.macs for conv in path.convs)
    for conv in path.convs:
        tiles = list(conv.tiles(tokens).items())
        has_rivals = conv.macs >= _SHARE_FOR_RIVALS * macs and not conv.pools
        for name, tile in tiles if has_rivals else tiles[:1]:
            values = sample.activations[conv.layer][conv.role]
            exact = partial(_max_pool_spans if conv.pools else Probe.exact_rows, values=values)
            yield Kernel(conv.name, name, partial(_conv_launch, replace(conv, tile=tile)), exact)

    features, offsets = sample.activations[-1]["conv2"], sample.batch.offsets.tolist()
    if not path.layers[-1].conv2.pools:
        yield Kernel(
            f"spans: max pool {features.shape[1]}",
            "",
            lambda p: partial(pool_spans, p.laid_out(features), p.inputs.starts, p.inputs.ends),
            partial(_max_pool_spans, values=features),
        )
    # A row for each token, as in a batch whose spans are single tokens.
    yield Kernel(
        f"calls: max pool {features.shape[1]}",
        "",
        lambda p: partial(pool_sequences, p.laid_out(features, torch.float32), p.inputs.offsets),
        lambda p: p.exact_max_pooled(features, offsets[:-1], offsets[1:]),
    )


def compile_side_by_side(launches: Sequence[tuple[Kernel, Probe]], gpu: Gpu) -> None:
    """Triton compiles a kernel at its first launch, mostly without Python's lock."""

    def launch(kernel: Kernel, probe: Probe) -> None:
        with suppress(Exception), gpu.working():  # it fails again in its trial, which says why
            kernel.prepare(probe)()

    if gpu.compiling_threads > 1:
        launch(*launches[0])  # Triton sets up its driver once
        with ThreadPoolExecutor(gpu.compiling_threads) as threads:
            for pair in launches[1:]:
                threads.submit(launch, *pair)


def _conv_launch(conv: TowerConv, probe: Probe) -> Callable[[], Tensor]:
    values, inputs = probe.sample.activations[conv.layer], probe.inputs
    if conv.role != "conv2":
        return partial(conv, inputs.ids if conv.folded else probe.laid_out(values["input"]), inputs)
    residual = values["input"] if conv.skip else values.get("skip", values["input"])
    return partial(conv, probe.laid_out(values["conv1"]), inputs, probe.laid_out(residual))


def _max_pool_spans(probe: Probe, values: Tensor) -> Tensor:
    batch = probe.sample.batch
    return probe.exact_max_pooled(values, batch.starts.tolist(), batch.ends.tolist())
