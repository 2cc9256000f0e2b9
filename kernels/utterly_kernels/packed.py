"""Packed sequences: one tensor of rows, and the offsets at which each sequence starts."""

from collections.abc import Iterable
from itertools import accumulate

import torch
from torch import Tensor

from utterly_kernels.arguments import check, check_rows


def pack(sequences: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    """B tensors of [length, C] as `x` [T, C] and int32 `offsets` [B + 1], on their device.

    Gradients flow back to the sequences. `y.split(lengths)` parts a result again.
    """
    parts = list(sequences)
    if not parts:
        raise ValueError("pack needs at least one sequence")
    check_rows("sequences[0]", parts[0])
    for index, part in enumerate(parts):
        check(f"sequences[{index}]", part, ("tokens", parts[0].shape[1]), parts[0])
    offsets = [0, *accumulate(part.shape[0] for part in parts)]
    return torch.cat(parts), torch.tensor(offsets, dtype=torch.int32, device=parts[0].device)


def sequence_of_rows(offsets: Tensor, tokens: int) -> Tensor:
    """The index of the sequence that holds each row: int64 [tokens]."""
    rows = torch.arange(tokens, dtype=offsets.dtype, device=offsets.device)
    return torch.bucketize(rows, offsets.contiguous(), right=True) - 1
