"""The end of the call network at inference: from the spans' maxima to both levels' logits."""

import torch
from torch import Tensor

from utterly_models.calls.network import Weights


class Heads:
    """Both heads in fp32. One that the weights lack gives logits with no columns."""

    def __init__(self, weights: Weights, features: int, device: torch.device) -> None:
        def load(name: str, *absent: int) -> Tensor:
            values = weights.get(name, torch.zeros(absent))
            return torch.asarray(values, dtype=torch.float32, device=device, copy=True)

        self._utterance, self._call = (
            (load(f"{head}.weight", 0, features), load(f"{head}.bias", 0))
            for head in ("utterance_head", "call_head")
        )

    def __call__(self, spans: Tensor, calls: Tensor) -> tuple[Tensor, Tensor]:
        linear = torch.nn.functional.linear
        return linear(spans, *self._utterance), linear(calls, *self._call)
