"""What a conv takes at inference beside its input, weight and bias."""

from dataclasses import dataclass

from torch import Tensor

from utterly_kernels.conv.shapes import ConvShape

GAP = -1  # the id of a stream's row that holds no token


@dataclass(frozen=True)
class Stream:
    """Sequences laid end to end with gaps between them, so that no tap needs a mask.

    A gap must be at least `ConvShape.receptive_field` rows for every conv on the stream.
    None is needed before the first sequence or after the last.
    """

    ids: Tensor  # int32 [L]: a token's id, or GAP between sequences and after the last one
    used: Tensor  # int32 [1]: every row from this one on is GAP, and is not computed


@dataclass(frozen=True)
class Spans:
    """Rows to max-pool over: disjoint, rising and not empty, then any number of empty spans.

    They need not cover every row. On a stream they count its rows, gaps included.
    """

    starts: Tensor  # int32 [S]
    ends: Tensor  # int32 [S], exclusive


@dataclass(frozen=True)
class Skip:
    """A residual that is a one-tap conv, computed in the same launch and never written."""

    x: Tensor  # [T, Cin], which the towers share
    weight: Tensor  # [Cout, towers, Cin]
    bias: Tensor  # [towers * Cout]

    @property
    def shape(self) -> ConvShape:
        outputs, towers, inputs = self.weight.shape
        return ConvShape.of(inputs, outputs, (1,) * towers, dilation=1, causal=False)
