"""Reformer (Kitaev et al. 2020): local and LSH attention in turn.

Only `padded` is reversible in training. `unpadded` keeps its activations: faster, and larger.
"""

from typing import Any, cast

import torch
from torch import Tensor
from torch.nn import functional
from transformers import ReformerConfig, ReformerModel

from perf.peers.encoder import PAD, Encoder, Size, fusable
from perf.peers.stream import Stream

CHUNK = 64
BUCKETS = 128  # what the library chooses at 4,096 tokens
PADDING_BIAS, SELF_BIAS = -1e4, -1e3  # the library's, in half precision


class Reformer(Encoder):
    SIZE = Size(layers=12, heads=12, feed_forward=2_048)
    BLOCK = PADDED_BLOCK = CHUNK

    def __init__(self, size: Size | None = None) -> None:
        super().__init__(size)
        config = ReformerConfig(
            vocab_size=self.size.vocabulary,
            hidden_size=self.size.width,
            attn_layers=[("local", "lsh")[index % 2] for index in range(self.size.layers)],
            num_attention_heads=self.size.heads,
            attention_head_size=self.size.width // self.size.heads,
            feed_forward_size=self.size.feed_forward,
            max_position_embeddings=self.size.positions,
            axial_pos_embds=False,  # axial ones train only on batches padded to every position
            num_buckets=BUCKETS,
            local_attention_probs_dropout_prob=0.0,
            pad_token_id=PAD,
            use_cache=False,
        )
        self.library = ReformerModel(config)

    @property
    def features(self) -> int:
        return 2 * self.size.width

    def unpadded(self, tokens: Tensor, stream: Stream) -> Tensor:
        x = y = self.library.embeddings(stream.spread(tokens, PAD), position_ids=stream.positions)
        encoder = self.library.encoder
        for layer, kind in zip(encoder.layers, self.library.config.attn_layers, strict=True):
            if kind == "local":
                mixed = self._local(layer.attention, y, stream.real, stream.previous)
            else:
                mixed = self._hashed(layer.attention, y, stream)
            x, y = self._finish(layer.attention.output, layer.feed_forward, x, y, mixed)
        both = encoder.layer_norm(stream.gather(torch.cat([x, y], dim=-1)))
        return functional.dropout(both, encoder.dropout, self.training)

    @fusable
    def _local(self, attention: Any, y: Tensor, real: Tensor, previous: Tensor) -> Tensor:
        own, normed = attention.self_attention, attention.layer_norm(y)
        q, k, v = (self._heads(part(normed)) for part in (own.query, own.key, own.value))
        return _attend(q, k, v, previous, _with_previous(real, previous)[:, None, None])

    def _hashed(self, attention: Any, y: Tensor, stream: Stream) -> Tensor:
        own, normed = attention.self_attention, attention.layer_norm(y)
        qk, v = self._heads(own.query_key(normed)), self._heads(own.value(normed))
        rotations = torch.randn((*qk.shape[2:], BUCKETS // 2), device=y.device, dtype=qk.dtype)
        sides = torch.einsum("nthd,hdr->hntr", qk.detach(), rotations)
        (high, highest), (low, lowest) = sides.max(-1), sides.min(-1)
        buckets = highest.where(high >= -low, lowest + BUCKETS // 2).where(stream.real, BUCKETS)
        keys = (buckets + (BUCKETS + 1) * stream.sequence[:, None]).flatten(1).int()
        order = keys.argsort(stable=True).T.contiguous().view(qk.shape[:3])  # [N, chunk, heads]
        return self._in_order(qk, v, order, stream.real, stream.previous)

    @fusable
    def _in_order(
        self, qk: Tensor, v: Tensor, order: Tensor, real: Tensor, previous: Tensor
    ) -> Tensor:
        rows = (order * self.size.heads + torch.arange(self.size.heads, device=v.device)).flatten()
        q, v = (x.flatten(0, 2).index_select(0, rows).view_as(x) for x in (qk, v))
        k = q * torch.rsqrt(q.square().mean(-1, keepdim=True) + 1e-6).type_as(q)
        counts = _with_previous(real.flatten()[order], previous).mT[:, :, None]
        places = torch.arange(2 * CHUNK, device=v.device)
        itself = places == places[CHUNK:, None]
        bias = torch.where(itself, SELF_BIAS, torch.where(counts, 0.0, PADDING_BIAS))
        # A sequence of one chunk is its own previous one, and would see each token twice.
        alone = previous == torch.arange(len(previous), device=v.device)
        bias = bias.masked_fill(alone[:, None, None, None] & (places < CHUNK), PADDING_BIAS)
        mixed = _attend(q, k, v, previous, bias.type_as(q).contiguous()).flatten(0, 2)
        return torch.empty_like(mixed).index_copy_(0, rows, mixed).view_as(v)

    @fusable
    def _finish(
        self, output: Any, feed_forward: Any, x: Tensor, y: Tensor, mixed: Tensor
    ) -> tuple[Tensor, Tensor]:
        x = x + output(mixed.flatten(-2))
        return x, y + cast(Tensor, feed_forward.forward_chunk(x))

    def _heads(self, x: Tensor) -> Tensor:
        return torch.unflatten(x, -1, (self.size.heads, -1))


def _with_previous(x: Tensor, previous: Tensor) -> Tensor:
    return torch.cat([x.index_select(0, previous), x], dim=1)


def _attend(q: Tensor, k: Tensor, v: Tensor, previous: Tensor, mask: Tensor) -> Tensor:
    """[N, chunk, heads, width] each. A chunk sees itself and the one before."""
    k, v = (_with_previous(x, previous).transpose(1, 2) for x in (k, v))
    return functional.scaled_dot_product_attention(q.transpose(1, 2), k, v, mask).transpose(1, 2)
