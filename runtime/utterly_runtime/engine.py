"""What every engine shares: how much it takes at once, and how an exported graph is run."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from numpy.typing import NDArray

Precision = Literal["fp32", "fp16", "int8"]
Item = TypeVar("Item")

# One run of an exported graph, by ONNX Runtime, TensorRT or another model in Triton Server.
RunGraph = Callable[[Mapping[str, NDArray[Any]]], Mapping[str, NDArray[Any]]]


@dataclass(frozen=True)
class Budget:
    """The most that one run of an engine takes."""

    tokens: int
    sequences: int

    def batches(
        self, items: Iterable[Item], tokens_in: Callable[[Item], int]
    ) -> Iterator[list[Item]]:
        """Groups items, in order and lazily. One that passes the budget is a batch by itself."""
        batch: list[Item] = []
        tokens = 0
        for item in items:
            size = tokens_in(item)
            if batch and (tokens + size > self.tokens or len(batch) == self.sequences):
                yield batch
                batch, tokens = [], 0
            batch.append(item)
            tokens += size
        if batch:
            yield batch


@dataclass(frozen=True)
class TensorSpec:
    """One tensor of a graph, with the range of shapes that a budget allows."""

    name: str
    dtype: Literal["int32", "float16", "float32"]
    smallest: tuple[int, ...]
    usual: tuple[int, ...]
    largest: tuple[int, ...]

    @property
    def dims(self) -> tuple[int, ...]:
        """The shape, with -1 on each axis that varies."""
        pairs = zip(self.smallest, self.largest, strict=True)
        return tuple(low if low == high else -1 for low, high in pairs)


@dataclass(frozen=True)
class Signature:
    """A graph's tensors: the one source of its server config and its TensorRT profile."""

    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
