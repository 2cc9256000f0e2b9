"""The end of the call network at inference: from pooled features to both levels' logits."""

import torch
from torch import Tensor
from torch.nn import functional

from utterly_models.calls.network import Weights

_HEADS = ("utterance_head", "call_head")


def label_counts(weights: Weights) -> tuple[int, int]:
    """Of utterances, and of calls."""
    utterances, calls = (len(weights.get(f"{head}.bias", ())) for head in _HEADS)
    return utterances, calls


class Heads:
    """Both heads in fp32. One that the weights lack gives logits with no columns."""

    def __init__(self, weights: Weights, features: int, device: torch.device) -> None:
        def load(name: str, *absent: int) -> Tensor:
            values = weights.get(name, torch.zeros(absent))
            return torch.asarray(values, dtype=torch.float32, device=device, copy=True)

        self.labels = label_counts(weights)
        self._utterance, self._call = (
            (load(f"{head}.weight", 0, features), load(f"{head}.bias", 0)) for head in _HEADS
        )

    def __call__(self, spans: Tensor, calls: Tensor) -> tuple[Tensor, Tensor]:
        return functional.linear(spans, *self._utterance), functional.linear(calls, *self._call)
