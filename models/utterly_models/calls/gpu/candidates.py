"""The trials of a call network: each kernel, then each whole path as the engine replays it.

A conv runs only with a tile that was checked. cuDNN picks its own algorithm for each bucket, and is
checked only at the sizes that are tried.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import torch

from utterly_models.calls.gpu.heads import label_counts
from utterly_models.calls.gpu.paths import CUDNN, PACKED, POOLED, STREAM, Paths
from utterly_models.calls.gpu.runner import Runner
from utterly_models.calls.gpu.sample import Sample
from utterly_models.calls.network import Weights
from utterly_models.gpu.device import Gpu
from utterly_models.gpu.trials import Candidates, Family, Trial, attempt, fastest, largest_error
from utterly_runtime.calls.architecture import Architecture
from utterly_runtime.engines.interface import BatchLimits

# Batches of up to these fractions of the limit each get a path and tiles of their own.
_SIZE_DIVISORS = (32, 4, 1)


class CallCandidates(Candidates):
    def __init__(
        self, architecture: Architecture, weights: Weights, gpu: Gpu, batch_limits: BatchLimits
    ) -> None:
        self._architecture, self._labels, self._batch_limits = (
            architecture,
            label_counts(weights),
            batch_limits,
        )
        self._sizes = [batch_limits.tokens // divisor for divisor in _SIZE_DIVISORS]
        super().__init__(
            gpu, f"{architecture}, labels {self._labels}, {batch_limits}, {self._sizes}"
        )

    def trials(self, family: Family) -> Iterator[Trial]:
        paths = Paths(self._architecture, self._sample.network.folded_weights(), self.gpu.like)
        if family == "cudnn":
            return (self._whole(paths, Trial(CUDNN, tokens)) for tokens in self._sizes)
        return self._on_kernels(paths)

    @cached_property
    def _sample(self) -> Sample:
        return Sample(self._architecture, self._labels, self._sizes[0], self._batch_limits)

    def _on_kernels(self, paths: Paths) -> Iterator[Trial]:
        from utterly_models.calls.gpu.kernel_trials import Probe, compile_side_by_side, kernels_of

        def probe(layout: str, tokens: int) -> Probe:
            return Probe(
                self._sample, tokens, paths.on_kernels(layout).gap, self.gpu, self._batch_limits
            )

        layouts = [PACKED, STREAM] if paths.on_kernels(PACKED).can_stream else [PACKED]
        kernels = {
            (tokens, layout, name): list(kernels_of(paths.on_kernels(name), self._sample, tokens))
            for tokens in self._sizes
            for layout in layouts
            for name in (layout, layout + POOLED)
        }
        # No number of tokens is compiled into a conv, so the smallest batch serves for every tile.
        smallest = {layout: probe(layout, self._sizes[0]) for layout in layouts}
        distinct = {
            (layout, kernel.part, kernel.tile): (kernel, smallest[layout])
            for (_, layout, _), launches in kernels.items()
            for kernel in launches
        }
        compile_side_by_side(list(distinct.values()), self.gpu)

        tried: dict[tuple[int, str, str, str], Trial] = {}
        for (tokens, layout, name), launches in kernels.items():
            full = probe(layout, tokens)
            parts: dict[str, list[Trial]] = {}
            for kernel in launches:
                key = (tokens, layout, kernel.part, kernel.tile)
                if key not in tried:
                    tried[key] = kernel.trial(layout, tokens, full)
                    yield tried[key]
                parts.setdefault(kernel.part, []).append(tried[key])
            tiles = {part: best.tile for part, found in parts.items() if (best := fastest(found))}
            trial = Trial(name, tokens, kernels=tiles)
            if len(tiles) == len(parts):
                yield self._whole(paths, trial)
            else:
                yield replace(trial, failure="one of its kernels has no right tile")

    def _whole(self, paths: Paths, trial: Trial) -> Trial:
        def run() -> tuple[float, Callable[[], object]]:
            runner = Runner(paths.open(trial), paths.heads, self.gpu, self._batch_limits)
            order = [*range(len(self._sample.sequences))] * self._sample.repeats_within(
                trial.tokens
            )
            # Two batches of one bucket, both under way at once, so that stale inputs show.
            cases = [self._sample.case(order[::-1]), self._sample.case(order)]
            waits = [runner.launch(batch) for batch, _ in cases]
            errors = [
                largest_error(torch.from_numpy(actual), torch.from_numpy(exact))
                for wait, (_, output) in zip(waits, cases, strict=True)
                for actual, exact in zip(wait(), output, strict=True)
            ]
            return max(errors), runner.graph(runner.bucket(cases[-1][0])).replay

        return attempt(trial, self.gpu, run)
