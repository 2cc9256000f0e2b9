"""The tensors of a call encoder's graph: the network up to the pooling, as a bundle stores it.

    tokens  int32 [T]             the sequences in a row, with a gap between each and the next
    pieces  int32 [N, PIECE]      positions in `tokens`; a short piece repeats its last one
    maxima  float32 [N, features] the last layer's maximum over each piece

A gap is made of the id `architecture.vocabulary`. The graph keeps it at zero after every conv, so
each sequence sees just the zero padding that it has alone. Spans are cut into pieces because
TensorRT has no segment maximum, and one gather as wide as the longest span is quadratic.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from utterly_runtime.arrays import Int32, padded
from utterly_runtime.calls.architecture import Architecture
from utterly_runtime.calls.packing import Packed
from utterly_runtime.calls.pieces import Pieces
from utterly_runtime.engines.buckets import bucket
from utterly_runtime.engines.graph import Signature, TensorSpec
from utterly_runtime.engines.interface import BatchLimits

TOKENS, PIECES, MAX_POOLED = "tokens", "pieces", "maxima"
PIECE = 16


def takes_winograd_convs(architecture: Architecture) -> bool:
    """Whether the fp32 graph takes Winograd convs, with a fifth of the multiply-accumulates."""
    # With fewer filters, a chat gains nothing. With more, the transformed weights take gigabytes.
    return 192 <= max(architecture.filters) <= 512


def gap_width(architecture: Architecture) -> int:
    """The most that any one conv reads past a sequence's edge."""
    return max(architecture.padding(max(architecture.kernel_sizes), max(architecture.dilations)))


class Encoder(Protocol):
    """The tensors of a graph that ends in `maxima`."""

    @property
    def batch_limits(self) -> BatchLimits: ...

    @property
    def signature(self) -> Signature: ...

    def inputs(self, batch: Packed) -> tuple[dict[str, Int32], Pieces]: ...

    def rows(self, pieces: Pieces) -> int:
        """Of `maxima`, with any padding."""


@dataclass(frozen=True)
class GapEncoder:
    """The same at every precision."""

    architecture: Architecture
    batch_limits: BatchLimits
    bucketed: bool = False  # pads `tokens` to a few lengths, with a last gap

    @property
    def signature(self) -> Signature:
        usual = max(self.batch_limits.tokens // 4, 1)
        # At worst each token is a span, and so a piece, of its own.
        pieces = (1, max(2 * usual // PIECE, 1), self.batch_limits.tokens)
        features = self.architecture.features
        return Signature(
            inputs=(
                TensorSpec(TOKENS, "int32", (1,), (usual,), (self._longest,)),
                TensorSpec(PIECES, "int32", *((n, PIECE) for n in pieces)),
            ),
            outputs=(TensorSpec(MAX_POOLED, "float32", *((n, features) for n in pieces)),),
        )

    @property
    def _longest(self) -> int:
        return self.batch_limits.tokens + (self.batch_limits.sequences - 1) * gap_width(
            self.architecture
        )

    def inputs(self, batch: Packed) -> tuple[dict[str, Int32], Pieces]:
        gap_id, pieces = self.architecture.vocabulary, Pieces(batch.starts, batch.ends, PIECE)
        tokens, members = batch.tokens, pieces.members()
        if len(joints := batch.offsets[1:-1]):
            gap = gap_width(self.architecture)
            tokens = np.insert(tokens, joints.repeat(gap), gap_id)
            members += gap * joints.searchsorted(pieces.starts, side="right")[:, None]
        if self.bucketed:
            tokens = padded(tokens, bucket(len(tokens), self._longest), gap_id)
        return {TOKENS: tokens, PIECES: members}, pieces

    def rows(self, pieces: Pieces) -> int:
        return len(pieces.starts)
