"""MiniLM (Wang et al. 2020) in the shape of all-MiniLM-L6-v2, reading a call in windows of 512."""

from collections.abc import Sequence

from torch import Tensor
from transformers import BertConfig, BertModel

from perf.peers.attention import Extents, attend
from perf.peers.bert_layers import BertLayers
from perf.peers.encoder import Size
from perf.peers.stream import Stream

WINDOW = 512


class MiniLm(BertLayers):
    """The windows do not overlap, which is the least work: no token is read twice."""

    SIZE = Size(
        layers=6, heads=12, feed_forward=1_536, width=384, vocabulary=30_522, positions=WINDOW
    )

    def __init__(self, size: Size | None = None) -> None:
        super().__init__(size)
        config = BertConfig(**self._settings(), max_position_embeddings=WINDOW)
        self.library = BertModel(config, add_pooling_layer=False)

    @staticmethod
    def windows(lengths: Sequence[int]) -> list[int]:
        return [min(WINDOW, n - start) for n in lengths for start in range(0, n, WINDOW)]

    def unpadded(self, tokens: Tensor, stream: Stream) -> Tensor:
        x: Tensor = self.library.embeddings(tokens[None], position_ids=stream.positions.T)[0]
        extents = Extents(stream.lengths, stream.offsets)
        for layer in self.library.encoder.layer:
            q, k, v = self._project(layer, x)
            x = self._finish(layer, x, attend(q, k, v, extents, extents))
        return x
