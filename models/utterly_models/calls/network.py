"""The call network as it is trained: two towers of TCN blocks, and a head for each level."""

from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from utterly_kernels import dilated_conv1d, span_max_pool
from utterly_kernels.arguments import Backend, autocast, uses_triton
from utterly_kernels.conv.ops import tower_conv1d
from utterly_kernels.weight_norm.ops import tower_weight
from utterly_runtime.calls.architecture import TOWERS, Architecture

Weights = Mapping[str, Tensor | NDArray[Any]]


class Conv(nn.Module):
    """A conv with weight norm: each filter is a direction and a length."""

    def __init__(
        self,
        shape: tuple[int, int, int],  # [Cout, K, Cin]
        dilation: int,
        causal: bool,
        backend: Backend | None,
    ) -> None:
        super().__init__()
        self.dilation, self.causal, self.backend = dilation, causal, backend
        outputs, taps, inputs = shape
        bound = (taps * inputs) ** -0.5  # as torch's own convs start
        self.direction = nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
        self.length = nn.Parameter(_filter_lengths(self.direction.detach()))
        self.bias = nn.Parameter(torch.empty(outputs).uniform_(-bound, bound))

    @property
    def weight(self) -> Tensor:
        return torch._weight_norm(self.direction, self.length)

    def forward(
        self, x: Tensor, offsets: Tensor, *, relu: bool, residual: Tensor | None = None
    ) -> Tensor:
        return dilated_conv1d(
            x,
            self.weight,
            self.bias,
            offsets,
            dilation=self.dilation,
            causal=self.causal,
            relu=relu,
            residual=residual,
            backend=self.backend,
        )


class Block(nn.Module):
    """relu(relu(conv2(relu(conv1(x)))) + skip(x)), after Bai, Kolter and Koltun (2018)."""

    def __init__(
        self,
        shape: tuple[int, int, int],  # of conv1
        dilation: int,
        causal: bool,
        dropout: float,
        backend: Backend | None,
    ) -> None:
        super().__init__()
        filters, taps, inputs = shape
        self.conv1 = Conv(shape, dilation, causal, backend)
        self.conv2 = Conv((filters, taps, filters), dilation, causal, backend)
        self.skip = None if inputs == filters else Conv((filters, 1, inputs), 1, causal, backend)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, offsets: Tensor) -> Tensor:
        residual = x if self.skip is None else self.skip(x, offsets, relu=False)
        hidden = self.dropout(self.conv1(x, offsets, relu=True))
        y: Tensor = self.conv2(hidden, offsets, relu=True, residual=residual)
        return y


class Layer(nn.ModuleDict):
    """A block for each tower. On our kernels they share every launch, and need no `cat`."""

    def forward(self, x: Tensor, offsets: Tensor) -> Tensor:
        blocks: list[Any] = list(self.values())
        # Dropout comes before a layer and not after conv2, whose residual is fused.
        x = blocks[0].dropout(x)
        if not uses_triton(blocks[0].conv1.backend, x):
            return torch.cat([block(x, offsets) for block in blocks], dim=1)

        def both(name: str, x: Tensor, residual: Tensor | None = None) -> Tensor:
            convs: list[Conv] = [getattr(block, name) for block in blocks]
            return tower_conv1d(
                x,
                tower_weight([c.direction for c in convs], [c.length for c in convs], x.dtype),
                torch.cat([conv.bias for conv in convs]),
                offsets,
                [conv.direction.shape[1] for conv in convs],
                convs[0].dilation,
                convs[0].causal,
                relu=name != "skip",
                residual=residual,
            )

        residual = x if blocks[0].skip is None else both("skip", x)
        return both("conv2", blocks[0].dropout(both("conv1", x)), residual)


class Layers(nn.ModuleList):
    def forward(self, x: Tensor, offsets: Tensor) -> Tensor:
        for layer in self:
            x = layer(x, offsets)
        return x


class CallNetwork(nn.Module):
    """A level with no labels has no head, and gives logits with no columns."""

    def __init__(
        self,
        architecture: Architecture,
        call_labels: int,
        utterance_labels: int,
        *,
        dropout: float = 0.0,
        backend: Backend | None = None,
    ) -> None:
        super().__init__()
        self.architecture, self.backend = architecture, backend
        self.embedding = nn.Embedding(architecture.vocabulary, architecture.embedding)
        self.dropout = nn.Dropout(dropout)
        self.layers = Layers()
        inputs = architecture.embedding
        for filters, dilation in zip(architecture.filters, architecture.dilations, strict=True):
            towers = {
                name: Block(
                    (filters, taps, inputs), dilation, architecture.causal, dropout, backend
                )
                for name, taps in zip(TOWERS, architecture.kernel_sizes, strict=True)
            }
            self.layers.append(Layer(towers))
            inputs = len(TOWERS) * filters
        self.call_head = nn.Linear(inputs, call_labels) if call_labels else None
        self.utterance_head = nn.Linear(inputs, utterance_labels) if utterance_labels else None

    def encode(self, tokens: Tensor, offsets: Tensor) -> Tensor:
        """Each token's features: [T, features]."""
        features: Tensor = self.layers(autocast(self.embedding(tokens)), offsets)
        return features

    def forward(
        self, tokens: Tensor, offsets: Tensor, starts: Tensor, ends: Tensor, call_spans: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Logits for B calls and S utterances. Call b has spans call_spans[b]:call_spans[b + 1]."""
        return self.classify(self.encode(tokens, offsets), starts, ends, call_spans)

    def classify(
        self, features: Tensor, starts: Tensor, ends: Tensor, call_spans: Tensor
    ) -> tuple[Tensor, Tensor]:
        utterances = span_max_pool(features, starts, ends, backend=self.backend)
        calls = span_max_pool(utterances, call_spans[:-1], call_spans[1:], backend=self.backend)
        return self._logits(self.call_head, calls), self._logits(self.utterance_head, utterances)

    def _logits(self, head: nn.Linear | None, max_pooled: Tensor) -> Tensor:
        if head is None:
            return max_pooled[:, :0]
        return functional.linear(self.dropout(max_pooled), head.weight, head.bias)

    def folded_weights(self) -> dict[str, Tensor]:
        """The weights as a bundle stores them, with weight norm folded away."""
        weights = {
            name: value
            for name, value in self.state_dict().items()
            if not name.endswith((".direction", ".length"))
        }
        for name, module in self.named_modules():
            if isinstance(module, Conv):
                weights[f"{name}.weight"] = module.weight.detach()
        return weights

    @classmethod
    def from_weights(
        cls, architecture: Architecture, weights: Weights, *, backend: Backend | None = None
    ) -> "CallNetwork":
        """The inverse of `folded_weights`, in fp32 and in evaluation mode."""
        state = {
            name: torch.asarray(w, dtype=torch.float32, copy=True) for name, w in weights.items()
        }
        labels = (len(state.get(f"{head}.bias", ())) for head in ("call_head", "utterance_head"))
        network = cls(architecture, *labels, backend=backend)
        for name, module in network.named_modules():
            if isinstance(module, Conv):
                weight = state.pop(f"{name}.weight")
                length = state[f"{name}.length"] = _filter_lengths(weight)
                # A filter of zeros has no direction, and would give NaN.
                state[f"{name}.direction"] = torch.where(length > 0, weight, 1)
        network.load_state_dict(state)
        return network.eval()


def _filter_lengths(weight: Tensor) -> Tensor:
    return weight.square().sum((1, 2), keepdim=True).sqrt()
