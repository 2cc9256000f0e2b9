"""An engine on named tensors: an ONNX graph, a TensorRT plan or another model in Triton Server."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, Literal

from utterly_runtime.arrays import Arrays
from utterly_runtime.engines.interface import (
    Batch,
    BatchLimits,
    Engine,
    Output,
    Precision,
    overlapped,
)

RunGraph = Callable[[Arrays], Arrays]


@dataclass(frozen=True)
class TensorSpec:
    """One tensor of a graph, with the range of shapes that the batch limits allow."""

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


@dataclass(frozen=True, slots=True)
class Feed(Generic[Output]):
    """One batch as a network's inputs, and the way back from that run's outputs."""

    inputs: Arrays
    read: Callable[[Arrays], Output]


class Binding(ABC, Generic[Batch, Output]):
    """How batches and their outputs map onto one network's tensors."""

    @property
    @abstractmethod
    def output_names(self) -> tuple[str, ...]: ...

    @abstractmethod
    def feed(self, batch: Batch) -> Feed[Output]: ...


class GraphBinding(Binding[Batch, Output]):
    @property
    @abstractmethod
    def signature(self) -> Signature: ...

    @property
    def output_names(self) -> tuple[str, ...]:
        return tuple(spec.name for spec in self.signature.outputs)


class EngineBinding(Binding[Batch, Output]):
    """For a network that is itself an engine, on Triton Server's Python back end."""

    @abstractmethod
    def answer(self, engine: Engine[Batch, Output], inputs: Arrays) -> Arrays:
        """That network's side: from a feed's inputs to the outputs that it reads."""


@dataclass(frozen=True)
class FieldBinding(EngineBinding[Batch, Output]):
    """The tensors are the fields of the batch and of the output."""

    batch_type: Callable[..., Batch]
    output_type: Callable[..., Output]
    output_fields: tuple[str, ...]

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.output_fields

    def feed(self, batch: Batch) -> Feed[Output]:
        return Feed(vars(batch), lambda outputs: self.output_type(**outputs))

    def answer(self, engine: Engine[Batch, Output], inputs: Arrays) -> Arrays:
        output = engine(self.batch_type(**inputs))
        return {name: getattr(output, name) for name in self.output_fields}


class BoundEngine(Engine[Batch, Output]):
    """Only `_run` leaves the calling thread, so all of the host's work overlaps the network."""

    def __init__(self, binding: Binding[Batch, Output], *, overlap: bool) -> None:
        self._binding, self._overlap = binding, overlap

    @abstractmethod
    def _run(self, inputs: Arrays) -> Arrays: ...

    def _feed(self, batch: Batch) -> Feed[Output]:
        return self._binding.feed(batch)

    def _wait(self, outputs: Callable[[], Arrays]) -> Arrays:
        return outputs()

    def __call__(self, batch: Batch, /) -> Output:
        feed = self._feed(batch)
        return feed.read(self._wait(lambda: self._run(feed.inputs)))

    def run_all(self, batches: Iterable[Batch]) -> Iterator[Output]:
        return self._run_overlapped(batches) if self._overlap else map(self, batches)

    def _run_overlapped(self, batches: Iterable[Batch]) -> Iterator[Output]:
        waiting: deque[Feed[Output]] = deque()

        def inputs_of(batch: Batch) -> Arrays:
            waiting.append(self._feed(batch))
            return waiting[-1].inputs

        for outputs in overlapped(self._run, map(inputs_of, batches), self._wait):
            yield waiting.popleft().read(outputs)


class GraphEngine(BoundEngine[Batch, Output]):
    def __init__(
        self,
        run: RunGraph,
        binding: Binding[Batch, Output],
        batch_limits: BatchLimits,
        precision: Precision,
        *,
        overlap: bool = True,
    ) -> None:
        super().__init__(binding, overlap=overlap)
        self._graph, self._batch_limits, self._precision = run, batch_limits, precision

    @property
    def batch_limits(self) -> BatchLimits:
        return self._batch_limits

    @property
    def precision(self) -> Precision:
        return self._precision

    def _run(self, inputs: Arrays) -> Arrays:
        return self._graph(inputs)
