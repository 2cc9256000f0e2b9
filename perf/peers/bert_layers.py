"""The token-wise parts of a BERT layer, which Longformer, Nyströmformer and MiniLM all have."""

from typing import Any, cast

from torch import Tensor

from perf.peers.encoder import PAD, Encoder, fusable

FIRST_POSITION = PAD + 1  # Longformer and Nyströmformer number positions as RoBERTa does


class BertLayers(Encoder):
    def _settings(self) -> dict[str, Any]:
        return {
            "vocab_size": self.size.vocabulary,
            "hidden_size": self.size.width,
            "num_hidden_layers": self.size.layers,
            "num_attention_heads": self.size.heads,
            "intermediate_size": self.size.feed_forward,
            "attention_probs_dropout_prob": 0.0,
            "type_vocab_size": 1,
            "layer_norm_eps": 1e-5,
            "pad_token_id": PAD,
        }

    def _project(self, layer: Any, x: Tensor) -> list[Tensor]:
        """Queries, keys and values: [..., heads, width] each."""
        attention = layer.attention.self
        parts = (attention.query, attention.key, attention.value)
        return [part(x).unflatten(-1, (self.size.heads, -1)) for part in parts]

    @fusable
    def _finish(self, layer: Any, x: Tensor, mixed: Tensor) -> Tensor:
        x = layer.attention.output(mixed.flatten(-2), x)
        return cast(Tensor, layer.output(layer.intermediate(x), x))
