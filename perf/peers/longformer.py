"""Longformer (Beltagy et al. 2020). Our heads pool over spans, so it needs no global token."""

from torch import Tensor
from transformers import LongformerConfig, LongformerModel

from perf.peers.attention import Extents, attend
from perf.peers.bert_layers import FIRST_POSITION, BertLayers
from perf.peers.encoder import Size
from perf.peers.stream import Stream


class Longformer(BertLayers):
    """With a window of twice its positions, `unpadded` is plain full attention."""

    SIZE = Size(layers=12, heads=12, feed_forward=3_072)

    def __init__(self, size: Size | None = None, window: int = 512) -> None:
        super().__init__(size)
        self.radius = window // 2
        config = LongformerConfig(
            **self._settings(),
            attention_window=window,
            max_position_embeddings=FIRST_POSITION + self.size.positions,
        )
        self.library = LongformerModel(config, add_pooling_layer=False)

    def unpadded(self, tokens: Tensor, stream: Stream) -> Tensor:
        positions = FIRST_POSITION + stream.positions.T
        x: Tensor = self.library.embeddings(tokens[None], position_ids=positions)[0]
        extents = Extents(stream.lengths, stream.offsets)
        for layer in self.library.encoder.layer:
            q, k, v = self._project(layer, x)
            x = self._finish(layer, x, attend(q, k, v, extents, extents, self.radius))
        return x
