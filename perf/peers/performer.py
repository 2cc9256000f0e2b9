"""Performer (Choromanski et al. 2021), from performer-pytorch."""

from typing import Any, cast

import torch
from torch import Tensor, nn

from perf.peers.encoder import PAD, Encoder, Size, fusable
from perf.peers.stream import Stream

# The library's default, which gives the paper's 115 M with its unused output layer.
_HEAD_WIDTH = 64
_RANDOM_FEATURES = 256  # the authors' choice; the library's 266 is slow on tensor cores
EPSILON = 1e-4  # the library's


class Performer(Encoder):
    SIZE = Size(layers=6, heads=8, feed_forward=3_072)
    BLOCK = 64

    def __init__(self, size: Size | None = None) -> None:
        # Imported here, so that the other peers run where this package does not.
        from performer_pytorch import PerformerLM

        super().__init__(size)
        with torch.device("cpu"):  # the library draws its projections nowhere else
            self.library = PerformerLM(
                num_tokens=self.size.vocabulary,
                max_seq_len=self.size.positions,
                dim=self.size.width,
                depth=self.size.layers,
                heads=self.size.heads,
                dim_head=min(_HEAD_WIDTH, self.size.width // self.size.heads),
                ff_mult=self.size.feed_forward // self.size.width,
                nb_features=_RANDOM_FEATURES,
                feature_redraw_interval=None,  # counting to a redraw waits for the device
                tie_embed=True,  # so that there is no output layer
            )
        self.to(torch.get_default_device())

    @property
    def embedding(self) -> nn.Embedding:
        return cast(nn.Embedding, self.library.token_emb)

    def padded(self, tokens: Tensor, mask: Tensor) -> Tensor:
        return cast(Tensor, self.library(tokens, return_encodings=True, mask=mask))

    def unpadded(self, tokens: Tensor, stream: Stream) -> Tensor:
        x = self.embedding(stream.spread(tokens, PAD)) + self.library.pos_emb.emb[stream.positions]
        turns = self.library.layer_pos_emb.emb[stream.positions]
        # [B, N]. A spare row spares one sequence a compilation of its own.
        owns = torch.arange(len(stream.lengths) + 1, device=x.device)[:, None] == stream.sequence
        if self.compiled:
            torch._dynamo.maybe_mark_dynamic(owns, 1)
        for layer in self.library.performer.net.layers:
            x = self._layer(layer, x, turns, stream.real, stream.sequence, owns)
        return cast(Tensor, self.library.norm(stream.gather(x)))

    @fusable
    def _layer(
        self, layer: Any, x: Tensor, turns: Tensor, real: Tensor, sequence: Tensor, owns: Tensor
    ) -> Tensor:
        attention, normed = layer[0].fn, layer[0].norm(x)
        q, k, v = (  # [N, heads, block, width]
            part(normed).unflatten(-1, (self.size.heads, -1)).transpose(1, 2)
            for part in (attention.to_q, attention.to_k, attention.to_v)
        )
        sin, cos = turns[:, None].chunk(2, dim=-1)

        def project(part: Tensor) -> tuple[Tensor, Tensor]:
            even, odd = part[..., 0::2], part[..., 1::2]
            turned = torch.stack([even * cos - odd * sin, odd * cos + even * sin], dim=-1)
            turned = turned.flatten(-2) * part.shape[-1] ** -0.25
            directions = attention.fast_attention.projection_matrix
            return turned @ directions.T, turned.square().sum(-1, keepdim=True) / 2

        (q, q_lengths), (k, k_lengths) = project(q), project(k)
        q = (q - (q_lengths + q.detach().amax(-1, keepdim=True))).exp() + EPSILON
        real = real[:, None, :, None]
        peaks = k.detach().amax(-1, keepdim=True).where(real, -torch.inf).amax((2, 3))
        peaks = peaks.where(owns[:, :, None], -torch.inf).amax(1)[sequence, :, None, None]
        k = ((k - (k_lengths + peaks)).exp() + EPSILON).where(real, 0)

        def over_sequence(of_blocks: Tensor) -> Tensor:
            # Means, not the library's sums, which overflow fp16. The ratio below is the same.
            shares = owns / owns.sum(1, keepdim=True).clamp(min=1)
            means = shares.type_as(of_blocks) @ of_blocks.flatten(1)
            return means.index_select(0, sequence).view_as(of_blocks)

        mixed = (q @ over_sequence(k.mT @ v)) / (q * over_sequence(k.sum(2, True))).sum(-1, True)
        x = x + attention.to_out(mixed.transpose(1, 2).flatten(-2))
        return cast(Tensor, x + layer[1](x))
