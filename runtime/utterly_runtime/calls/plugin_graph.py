"""The tensors of a call encoder's graph whose layers are our kernels.

tokens        int32 [T]              packed with no gaps, then padded to a bucket
offsets       int32 [sequences + 2]  the padding is the last sequence; unused ones are empty
starts, ends  int32 [N]              pieces of at most PIECE tokens
maxima        float32 [N, features]
"""

from dataclasses import dataclass

from utterly_runtime.arrays import Int32, padded
from utterly_runtime.calls.architecture import Architecture
from utterly_runtime.calls.graph import MAX_POOLED, TOKENS
from utterly_runtime.calls.packing import Packed
from utterly_runtime.calls.pieces import Pieces
from utterly_runtime.engines.buckets import bucket
from utterly_runtime.engines.graph import Signature, TensorSpec
from utterly_runtime.engines.interface import BatchLimits

OFFSETS, STARTS, ENDS = "offsets", "starts", "ends"

# A plugin is one launch, so a long span must come in pieces for the whole GPU to work on it.
PIECE = 256


@dataclass(frozen=True)
class PluginEncoder:
    architecture: Architecture
    batch_limits: BatchLimits

    @property
    def signature(self) -> Signature:
        most, features = self.batch_limits.tokens, self.architecture.features
        tokens = [(bucket(n, most),) for n in (1, most // 4, most)]
        pieces = [(bucket(n, most),) for n in (1, most // 64, most)]
        return Signature(
            inputs=(
                TensorSpec(TOKENS, "int32", *tokens),
                TensorSpec(OFFSETS, "int32", *[(self.batch_limits.sequences + 2,)] * 3),
                TensorSpec(STARTS, "int32", *pieces),
                TensorSpec(ENDS, "int32", *pieces),
            ),
            outputs=(TensorSpec(MAX_POOLED, "float32", *((*n, features) for n in pieces)),),
        )

    def inputs(self, batch: Packed) -> tuple[dict[str, Int32], Pieces]:
        pieces = Pieces(batch.starts, batch.ends, PIECE)
        length = bucket(len(batch.tokens), self.batch_limits.tokens)
        inputs = {
            TOKENS: padded(batch.tokens, length),
            OFFSETS: padded(batch.offsets, self.batch_limits.sequences + 2, length),
            STARTS: padded(pieces.starts, self.rows(pieces)),
            ENDS: padded(pieces.ends, self.rows(pieces)),
        }
        return inputs, pieces

    def rows(self, pieces: Pieces) -> int:
        return bucket(len(pieces.starts), self.batch_limits.tokens)
