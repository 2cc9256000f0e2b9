"""Softmax attention over packed sequences, on torch's fused kernels."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

_QUERIES_A_CHUNK = 128


class Extents(NamedTuple):
    """The same lengths twice: for the host, and as int32 offsets [B + 1] for the device."""

    lengths: Sequence[int]
    offsets: Tensor


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    queries: Extents,
    keys: Extents,
    radius: int | None = None,
) -> Tensor:
    """[rows, heads, width] each. A query sees its own sequence's keys, up to `radius` away."""
    if radius is not None and radius >= max(keys.lengths):
        radius = None
    if q.is_cuda and q.dtype != torch.float32:
        mixed: Tensor = torch.ops.aten._flash_attention_forward(
            *(q, k, v, queries.offsets, keys.offsets, max(queries.lengths), max(keys.lengths)),
            dropout_p=0.0,
            is_causal=False,
            return_debug_mask=False,
            window_size_left=radius,
            window_size_right=radius,
        )[0]
        return mixed
    if radius is not None:
        return _banded(q, k, v, keys.offsets, radius)
    parts = (x.split(list(of.lengths)) for x, of in ((q, queries), (k, keys), (v, keys)))
    return torch.cat([_whole(*sequence) for sequence in zip(*parts, strict=True)])


def _whole(*qkv: Tensor) -> Tensor:
    q, k, v = (x.transpose(0, 1)[None] for x in qkv)
    return functional.scaled_dot_product_attention(q, k, v)[0].transpose(0, 1)


def _banded(q: Tensor, k: Tensor, v: Tensor, offsets: Tensor, radius: int) -> Tensor:
    """Each chunk of queries meets only the keys near it, so the cost is linear."""
    rows, chunk = len(q), min(radius, _QUERIES_A_CHUNK)

    def chunks(x: Tensor, margin: int) -> Tensor:  # [rows, ...] -> [chunks, ..., places]
        edges = (0, 0) * (x.ndim - 1) + (margin, margin + -rows % chunk)
        return functional.pad(x, edges).unfold(0, chunk + 2 * margin, chunk)

    # Counted from 1, which leaves 0 for the margins.
    sequence = torch.bucketize(torch.arange(rows, device=q.device), offsets, right=True)
    places = torch.arange(-radius, chunk + radius, device=q.device)
    near = (places - places[radius:-radius, None]).abs() <= radius
    together = chunks(sequence, 0)[:, :, None] == chunks(sequence, radius)[:, None]
    mixed = functional.scaled_dot_product_attention(
        chunks(q, 0).mT,
        chunks(k, radius).mT,
        chunks(v, radius).mT,
        (near & together)[:, None],
    )
    return mixed.transpose(1, 2).flatten(0, 1)[:rows]
