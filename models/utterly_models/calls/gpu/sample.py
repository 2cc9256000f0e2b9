"""What the call paths are tried on: a seeded network, and a few sequences with known results.

The reference runs once, on the host in fp32. A larger batch repeats the sequences, so each of its
rows is checked at no further cost.
"""

from functools import cached_property
from itertools import cycle, islice

import numpy as np
import torch
from torch import Tensor

from utterly_models.calls.network import CallNetwork, Conv
from utterly_models.calls.reference import reference_output
from utterly_runtime.arrays import Int32
from utterly_runtime.calls.architecture import TOWERS, Architecture
from utterly_runtime.calls.packing import CallOutput, Packed, SpannedTokens, pack
from utterly_runtime.engines.interface import BatchLimits

_SPAN_LENGTHS = (15, 1, 9, 33)
_GAIN = 2  # on a new conv's weights, without which each layer would add less than the last


class Sample:
    def __init__(
        self,
        architecture: Architecture,
        labels: tuple[int, int],
        tokens: int,
        batch_limits: BatchLimits,
    ) -> None:
        """`labels` are those of utterances and of calls. There are a little under `tokens`."""
        self._batch_limits = batch_limits
        with torch.random.fork_rng(devices=[]), torch.device("cpu"):
            torch.default_generator.manual_seed(0)
            self.network = CallNetwork(architecture, labels[1], labels[0], backend="torch").eval()
        for module in self.network.modules():
            if isinstance(module, Conv):
                module.length.data *= _GAIN
        draw = np.random.default_rng(0)
        # Their sum is odd, so that each repeat meets the tiles' edges at other places.
        long, lone, short = (
            draw.integers(architecture.vocabulary, size=length, dtype=np.int32)
            for length in (tokens * 2 // 3 | 1, 1, tokens * 2 // 7 | 1)
        )
        long[-1] = architecture.vocabulary - 1
        usual = np.cumsum([0, *islice(cycle(_SPAN_LENGTHS), len(long))])
        last = len(short) - 1
        # The first ends with one long span. The last has tokens of context at both ends.
        self.sequences = [
            SpannedTokens(long, _bounds(*usual[usual < len(long) * 0.6], len(long))),
            SpannedTokens(lone, _bounds(0, 1)),
            SpannedTokens(short, _bounds(1, *usual[(usual > 1) & (usual < last)], last)),
        ]
        self.batch = pack(self.sequences)

    def repeats_within(self, tokens: int) -> int:
        most = self._batch_limits.sequences // len(self.sequences)
        return min(tokens // len(self.batch.tokens), most)

    def case(self, order: list[int]) -> tuple[Packed, CallOutput]:
        """Those of the sequences, with every row kept, and their exact output."""
        bounds, exact = self.batch.span_offsets, self._exact
        spans = np.concatenate([np.arange(bounds[i], bounds[i + 1]) for i in order])
        rows = np.concatenate([spans, bounds[-1] + np.array(order)])
        batch = pack([self.sequences[i] for i in order], np.arange(len(rows), dtype=np.int32))
        return batch, CallOutput(
            exact.utterance_logits[spans], exact.call_logits[order], exact.features[rows]
        )

    @cached_property
    def activations(self) -> list[dict[str, Tensor]]:
        """For each layer, its input and what each conv gives, with the towers side by side."""
        offsets = torch.tensor(self.batch.offsets)
        x, layers = self.network.embedding(torch.tensor(self.batch.tokens)), []
        for layer in self.network.layers:
            blocks = [getattr(layer, tower) for tower in TOWERS]
            found = {"input": x, "conv2": layer(x, offsets)}
            for role in ("conv1", "skip") if blocks[0].skip else ("conv1",):
                towers = [getattr(b, role)(x, offsets, relu=role == "conv1") for b in blocks]
                found[role] = torch.cat(towers, dim=1)
            layers.append(found)
            x = found["conv2"]
        return layers

    @cached_property
    def _exact(self) -> CallOutput:
        rows = len(self.batch.starts) + len(self.sequences)
        return reference_output(self.network, pack(self.sequences, np.arange(rows, dtype=np.int32)))


def _bounds(*rows: int) -> Int32:
    return np.array(rows, np.int32)
