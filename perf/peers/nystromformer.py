"""Nyströmformer (Xiong et al. 2021), with 64 landmarks at every length."""

from contextlib import nullcontext
from typing import Any, cast

import torch
from torch import Tensor
from torch.nn import functional
from transformers import NystromformerConfig, NystromformerModel

from perf.peers.attention import Extents, attend
from perf.peers.bert_layers import FIRST_POSITION, BertLayers
from perf.peers.encoder import PAD, Size, fusable
from perf.peers.stream import Stream

LANDMARKS = 64
INVERSE_STEPS = 6  # as in the library


class Nystromformer(BertLayers):
    SIZE = Size(layers=6, heads=8, feed_forward=3_072)
    BLOCK = PADDED_BLOCK = LANDMARKS

    def __init__(self, size: Size | None = None) -> None:
        super().__init__(size)
        config = NystromformerConfig(
            **self._settings(),
            max_position_embeddings=self.size.positions,
            num_landmarks=LANDMARKS,
            conv_kernel_size=LANDMARKS + 1,
            hidden_act="gelu_pytorch_tanh",  # the default's function, in one kernel
        )
        self.library = NystromformerModel(config)

    def padded(self, tokens: Tensor, mask: Tensor) -> Tensor:
        for layer in self.library.encoder.layer:
            # Left at its default, which equals the landmarks, the library runs full attention.
            layer.attention.self.seq_len = tokens.shape[1]
            # The default starts the inverse from a maximum over the whole batch.
            layer.attention.self.init_option = "exact"
        x = self.library.embeddings(tokens)
        # The model's own forward makes an [L, L] mask, which fits full attention only.
        bias = torch.where(mask[:, None, None], 0.0, -torch.inf).type_as(x)
        # The library's inverse mixes in an fp32 matrix, which half precision alone refuses.
        half = x.dtype != torch.float32
        with torch.autocast(x.device.type, x.dtype) if half else nullcontext():
            return cast(Tensor, self.library.encoder(x, attention_mask=bias)[0])

    def unpadded(self, tokens: Tensor, stream: Stream) -> Tensor:
        positions = FIRST_POSITION + stream.positions
        x = self.library.embeddings(stream.spread(tokens, PAD), position_ids=positions)
        count = len(stream.lengths)
        # A sequence of n blocks has n places to a landmark.
        shares = stream.blocks[stream.sequence, None]
        landmark = (LANDMARKS * stream.sequence[:, None] + stream.positions // shares).flatten()
        sizes = stream.blocks.repeat_interleave(LANDMARKS)
        offsets = LANDMARKS * torch.arange(count + 1, dtype=torch.int32, device=x.device)
        marks = Extents([LANDMARKS] * count, offsets)
        words = Extents(stream.lengths, stream.offsets)
        places = Extents(stream.rounded_lengths, stream.rounded_offsets)
        for layer in self.library.encoder.layer:
            q, k, v = self._project(layer, x)
            q_marks, k_marks = (self._means(part, landmark, sizes) for part in (q, k))
            summary = attend(q_marks, stream.gather(k), stream.gather(v), marks, words)
            solved = self._solve(*(_by_head(part) for part in (q_marks, k_marks, summary)))
            solved = solved.unflatten(0, (count, -1)).transpose(1, 2).flatten(0, 1)
            mixed = attend(q.flatten(0, 1), k_marks, solved, places, marks).view_as(q)
            x = self._finish(layer, x, self._add_conv(layer, mixed, v, stream.first, stream.last))
        return stream.gather(x)

    @fusable
    def _means(self, x: Tensor, landmark: Tensor, sizes: Tensor) -> Tensor:
        sums = x.new_zeros((len(sizes), *x.shape[2:]), dtype=torch.float32)
        sums.index_add_(0, landmark, x.flatten(0, 1).float())
        return (sums / sizes[:, None, None]).type_as(x)

    @fusable
    def _solve(self, q: Tensor, k: Tensor, summary: Tensor) -> Tensor:
        """The pseudo-inverse of the landmarks' own attention, times the summary."""
        kernel = (q @ k.mT / q.shape[-1] ** 0.5).softmax(-1).type_as(q)
        eye = torch.eye(LANDMARKS, dtype=q.dtype, device=q.device)
        inverse: Tensor = kernel.mT / kernel.sum(-2, keepdim=True).amax(-1, keepdim=True)
        for _ in range(INVERSE_STEPS):
            near = kernel @ inverse
            inverse = inverse @ (13 * eye - near @ (15 * eye - near @ (7 * eye - near))) / 4
        return inverse @ summary

    @fusable
    def _add_conv(
        self, layer: Any, mixed: Tensor, v: Tensor, first: Tensor, last: Tensor
    ) -> Tensor:
        """The depthwise conv over the values as a banded matrix product, which is far faster."""
        half = LANDMARKS // 2
        before = v.roll(1, 0)[:, half:] * ~first[:, None, None, None]
        after = v.roll(-1, 0)[:, :half] * ~last[:, None, None, None]
        taps = functional.pad(layer.attention.self.conv.weight.flatten(1), (LANDMARKS, LANDMARKS))
        places = torch.arange(2 * LANDMARKS, device=v.device)
        band = taps[:, LANDMARKS + places - places[:LANDMARKS, None]]
        conv = torch.einsum("hqk,nkhd->nqhd", band, torch.cat([before, v, after], dim=1))
        both: Tensor = mixed + conv
        return both


def _by_head(marks: Tensor) -> Tensor:
    """[B * landmarks, heads, width] -> [B * heads, landmarks, width]"""
    return torch.unflatten(marks, 0, (-1, LANDMARKS)).transpose(1, 2).contiguous().flatten(0, 1)
