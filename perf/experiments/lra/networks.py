"""The models of Long Range Arena. Each has the forward of `CallNetwork`."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from perf.experiments.lra.tasks import VOCABULARY, Task
from perf.peers import ENCODERS, Encoder, PeerNetwork, Size
from perf.peers.longformer import Longformer
from utterly_kernels import span_max_pool
from utterly_models.calls.network import Block, CallNetwork
from utterly_runtime.calls.architecture import Architecture

_WIDTH = 64
_DROPOUT = 0.1
_TWO_TOWERS = Architecture(VOCABULARY, _WIDTH, (9, 13), (8, 16, 32), (1, 2, 4))
_SIZE = Size(layers=2, heads=2, feed_forward=128, width=_WIDTH, vocabulary=VOCABULARY)

# For retrieval, by kernel size: each layer's filters, and its dilation.
_ONE_TOWER = {
    17: ((32, 48), (1, 2)),
    **dict.fromkeys((21, 65, 129), ((32, 64), (1, 2))),
    **dict.fromkeys((257, 513), ((32, 64), (2, 4))),
}

_TRANSFORMERS: dict[str, Callable[[Size], Encoder]] = {
    "Transformer": lambda size: Longformer(size, window=2 * size.positions),  # full attention
    **{name: ENCODERS[name] for name in ("Reformer", "Performer", "Nyströmformer")},
}


def models_of(task: Task) -> dict[str, Callable[[], nn.Module]]:
    outputs = _WIDTH if task.paired else task.classes
    models: dict[str, Callable[[], nn.Module]]
    if task.paired:
        models = {f"CNN-{size}": partial(OneTower, size, outputs) for size in _ONE_TOWER}
    else:
        models = {"CNN": partial(CallNetwork, _TWO_TOWERS, outputs, 0, dropout=_DROPOUT)}
    models |= {name: partial(_transformer, name, outputs) for name in _TRANSFORMERS}
    if task.paired:
        return {name: partial(Matcher, make, task.classes) for name, make in models.items()}
    return models


def _transformer(name: str, outputs: int) -> nn.Module:
    return PeerNetwork(_TRANSFORMERS[name](_SIZE), outputs, 0)


class OneTower(nn.Module):
    """For calls of one span each."""

    def __init__(self, kernel_size: int, outputs: int) -> None:
        super().__init__()
        filters, dilations = _ONE_TOWER[kernel_size]
        self.embedding = nn.Embedding(VOCABULARY, _WIDTH)
        self.blocks = nn.ModuleList(
            Block((width, kernel_size, inputs), dilation, False, _DROPOUT, None)
            for inputs, width, dilation in zip((_WIDTH, *filters), filters, dilations, strict=False)
        )
        self.head = nn.Linear(filters[-1], outputs)

    def forward(
        self, tokens: Tensor, offsets: Tensor, starts: Tensor, ends: Tensor, call_spans: Tensor
    ) -> tuple[Tensor, Tensor]:
        x = self.embedding(tokens)
        for block in self.blocks:
            x = block(x, offsets)
        max_pooled = span_max_pool(x, starts, ends)
        return self.head(max_pooled), max_pooled[:, :0]


class Matcher(nn.Module):
    """Runs one network over each of a call's two spans alone, and compares what it gives."""

    def __init__(self, make_network: Callable[[], nn.Module], classes: int) -> None:
        super().__init__()
        self.network = make_network()
        self.head = nn.Sequential(
            nn.Linear(4 * _WIDTH, 2 * _WIDTH), nn.ReLU(), nn.Linear(2 * _WIDTH, classes)
        )

    def forward(
        self, tokens: Tensor, offsets: Tensor, starts: Tensor, ends: Tensor, call_spans: Tensor
    ) -> tuple[Tensor, Tensor]:
        apart = torch.cat([starts, ends[-1:]])
        each = torch.arange(len(apart), dtype=apart.dtype, device=apart.device)
        documents, no_logits = self.network(tokens, apart, starts, ends, each)
        a, b = documents[0::2], documents[1::2]
        return self.head(torch.cat([a, b, a * b, a - b], dim=1)), no_logits
