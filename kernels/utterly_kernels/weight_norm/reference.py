"""`tower_weight` in plain torch."""

from collections.abc import Sequence

import torch
from torch import Tensor


def tower_weight_reference(
    directions: Sequence[Tensor], lengths: Sequence[Tensor], dtype: torch.dtype
) -> Tensor:
    towers = [torch._weight_norm(*tower) for tower in zip(directions, lengths, strict=True)]
    return torch.cat(towers, dim=1).to(dtype)
