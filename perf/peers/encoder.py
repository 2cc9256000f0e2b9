"""What the peers have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any, ClassVar, TypeVar, cast

import torch
from torch import Tensor, nn

from perf.peers.stream import Stream

PAD = 1  # RoBERTa's

_Method = TypeVar("_Method", bound=Callable[..., Any])


@dataclass(frozen=True)
class Size:
    layers: int
    heads: int
    feed_forward: int
    width: int = 768
    vocabulary: int = 50_265
    positions: int = 4_096


class Encoder(nn.Module, ABC):
    """Dropout is the library's, but for none on attention weights: it slows fused kernels."""

    SIZE: ClassVar[Size]
    BLOCK: ClassVar[int] = 1  # `unpadded` rounds each sequence up to this
    PADDED_BLOCK: ClassVar[int] = 1  # `padded` needs a multiple of this

    library: Any  # the library's module, which holds every weight

    def __init__(self, size: Size | None = None) -> None:
        super().__init__()
        self.size = size or self.SIZE
        self.compiled = False  # whether the `fusable` methods go through torch.compile

    @property
    def features(self) -> int:
        return self.size.width

    @property
    def embedding(self) -> nn.Embedding:
        return cast(nn.Embedding, self.library.get_input_embeddings())

    @staticmethod
    def windows(lengths: Sequence[int]) -> list[int]:
        """The lengths of the sequences that it reads calls of these lengths as."""
        return list(lengths)

    def padded(self, tokens: Tensor, mask: Tensor) -> Tensor:
        """[B, L] and bool [B, L] -> [B, L, features]"""
        return cast(Tensor, self.library(tokens, attention_mask=mask.long()).last_hidden_state)

    @abstractmethod
    def unpadded(self, tokens: Tensor, stream: Stream) -> Tensor:
        """[T] -> [T, features]"""


def fusable(method: _Method) -> _Method:
    """Marks a part of a layer that is compiled once, for all layers and every first dimension."""
    compiled = cache(lambda: torch.compile(method))

    @wraps(method)
    def run(self: Encoder, *arguments: object) -> Any:
        if not self.compiled:
            return method(self, *arguments)
        for argument in arguments:
            if isinstance(argument, Tensor):
                torch._dynamo.maybe_mark_dynamic(argument, 0)
        return compiled()(self, *arguments)

    return cast(_Method, run)
