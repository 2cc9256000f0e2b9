"""The call network for inference on our kernels: two launches a layer, and no `cat`."""

from dataclasses import dataclass

import torch
from torch import Tensor

from utterly_kernels.conv.kernels.forward import convolve
from utterly_kernels.conv.kernels.lookup import convolve_tokens, fold_embedding
from utterly_kernels.conv.shapes import ConvShape
from utterly_models.calls.network import Weights
from utterly_runtime.calls.architecture import TOWERS, Architecture


@dataclass(frozen=True)
class _TowerConv:
    """The same conv of both towers, run as one."""

    weight: Tensor  # [Cout, all taps, Cin], or folded into the embedding: [V, all taps, Cout]
    bias: Tensor  # [towers * Cout]
    shape: ConvShape
    relu: bool

    def __call__(self, x: Tensor, offsets: Tensor, residual: Tensor | None = None) -> Tensor:
        operands = (x, self.weight, self.bias, offsets, self.shape)
        if not x.is_floating_point():
            return convolve_tokens(*operands, relu=self.relu)
        return convolve(*operands, relu=self.relu, residual=residual)


class FusedEncoder:
    """Gives what `CallNetwork.encode` gives. Rows past the last offset cost little."""

    def __init__(
        self, architecture: Architecture, weights: Weights, device: torch.device, dtype: torch.dtype
    ) -> None:
        def load(name: str) -> Tensor:
            return torch.asarray(weights[name], dtype=torch.float32, device=device, copy=True)

        def join(layer: int, name: str) -> _TowerConv:
            prefixes = [f"layers.{layer}.{tower}.{name}" for tower in TOWERS]
            parts = [load(f"{prefix}.weight") for prefix in prefixes]
            weight = torch.cat(parts, dim=1)
            shape = ConvShape.of(
                weight.shape[2],
                weight.shape[0],
                tuple(part.shape[1] for part in parts),
                architecture.dilations[layer],
                architecture.causal,
            )
            if layer == 0 and name != "conv2":
                weight = fold_embedding(embedding, weight, dtype)
            bias = torch.cat([load(f"{prefix}.bias") for prefix in prefixes])
            return _TowerConv(weight.to(dtype), bias.to(dtype), shape, relu=name != "skip")

        embedding = load("embedding.weight")
        self._layers: list[tuple[_TowerConv, _TowerConv, _TowerConv | None]] = []
        for layer in range(len(architecture.filters)):
            skip = join(layer, "skip") if f"layers.{layer}.short.skip.weight" in weights else None
            self._layers.append((join(layer, "conv1"), join(layer, "conv2"), skip))
        # Only a first layer without a skip conv adds the embeddings themselves.
        self._embedding = None if self._layers[0][2] else embedding.to(dtype)

    def __call__(self, tokens: Tensor, offsets: Tensor) -> Tensor:
        x = tokens
        identity = tokens if self._embedding is None else self._embedding.index_select(0, tokens)
        for conv1, conv2, skip in self._layers:
            x = identity = conv2(conv1(x, offsets), offsets, skip(x, offsets) if skip else identity)
        return x
