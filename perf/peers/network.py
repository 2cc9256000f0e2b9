"""A transformer under our two heads, with the forward of `CallNetwork`."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from perf.peers.encoder import PAD, Encoder
from perf.peers.stream import Stream
from utterly_kernels import span_max_pool
from utterly_runtime.errors import InputError

# A batch that has run once copies nothing more from the host, so it can be captured as a graph.
_stream = lru_cache(maxsize=16)(Stream)


class PeerNetwork(nn.Module):
    """Runs unpadded, unless `fill` is given. Then the library's own forward runs on padded batches,
    in each of which the shortest sequence is at least that share of the longest.
    """

    def __init__(
        self, encoder: Encoder, call_labels: int, utterance_labels: int, fill: float | None = None
    ) -> None:
        super().__init__()
        self.encoder, self.fill = encoder, fill
        width = encoder.features
        self.call_head = nn.Linear(width, call_labels) if call_labels else None
        self.utterance_head = nn.Linear(width, utterance_labels) if utterance_labels else None

    def encode(self, tokens: Tensor, lengths: Sequence[int]) -> Tensor:
        """Each token's features: [T, features]."""
        lengths = self.encoder.windows(lengths)
        if max(lengths) > self.encoder.size.positions:
            raise InputError(
                f"{type(self.encoder).__name__} takes {self.encoder.size.positions:,} tokens, "
                f"and a call has {max(lengths):,}"
            )
        if self.fill is None:
            stream = _stream(tuple(lengths), self.encoder.BLOCK, tokens.device)
            return self.encoder.unpadded(tokens.long(), stream)
        sequences = tokens.long().split(list(lengths))
        features: dict[int, Tensor] = {}
        for members in length_buckets(lengths, self.fill):
            padded = nn.utils.rnn.pad_sequence([sequences[i] for i in members], True, PAD)
            spare = -padded.shape[1] % self.encoder.PADDED_BLOCK
            padded = functional.pad(padded, (0, spare), value=PAD)
            mask = torch.arange(padded.shape[1]) < torch.tensor([[lengths[i]] for i in members])
            rows = self.encoder.padded(padded, mask.to(tokens.device, non_blocking=True))
            features |= {i: row[: lengths[i]] for i, row in zip(members, rows, strict=True)}
        return torch.cat([features[index] for index in range(len(lengths))])

    def forward(
        self, tokens: Tensor, offsets: Tensor, starts: Tensor, ends: Tensor, call_spans: Tensor
    ) -> tuple[Tensor, Tensor]:
        features = self.encode(tokens, offsets.diff().tolist())
        return self.classify(features, starts, ends, call_spans)

    def classify(
        self, features: Tensor, starts: Tensor, ends: Tensor, call_spans: Tensor
    ) -> tuple[Tensor, Tensor]:
        utterances = span_max_pool(features, starts, ends)
        calls = span_max_pool(utterances, call_spans[:-1], call_spans[1:])
        return self.heads(calls, utterances)

    def heads(self, calls: Tensor, utterances: Tensor) -> tuple[Tensor, Tensor]:
        """From each level's max-pooled features to its logits."""
        return _logits(self.call_head, calls), _logits(self.utterance_head, utterances)


def length_buckets(lengths: Sequence[int], fill: float) -> Iterator[list[int]]:
    """The sequences' indices, longest first."""
    bucket: list[int] = []
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        if bucket and lengths[index] < fill * lengths[bucket[0]]:
            yield bucket
            bucket = []
        bucket.append(index)
    yield bucket


def _logits(head: nn.Linear | None, max_pooled: Tensor) -> Tensor:
    return (
        max_pooled[:, :0] if head is None else functional.linear(max_pooled, head.weight, head.bias)
    )
