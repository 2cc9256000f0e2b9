"""All that differs between a call model and a ticket model, for the code that handles both."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from utterly_runtime.bundle import ONNX_FP32, ONNX_INT8, Bundle
from utterly_runtime.engines.graph import (
    Binding,
    EngineBinding,
    GraphBinding,
    GraphEngine,
    RunGraph,
)
from utterly_runtime.engines.interface import Batch, BatchLimits, Engine, Output, Precision
from utterly_runtime.engines.machine import has_cuda_driver, has_room_beside
from utterly_runtime.engines.names import CpuPrecision
from utterly_runtime.errors import BundleError
from utterly_runtime.parts import check_origin, check_shapes
from utterly_runtime.serving.layout import Deployment, EngineChoice, Graph

Model = TypeVar("Model")

SAMPLE_LENGTHS = (96, 32)


@dataclass(frozen=True)
class ModelKind(ABC, Generic[Batch, Output, Model]):
    """A bundle, seen as a model of its kind."""

    bundle: Bundle

    cpu_limits: ClassVar[BatchLimits]
    gpu_limits: ClassVar[BatchLimits]

    @property
    @abstractmethod
    def label_names(self) -> dict[str, tuple[str, ...]]:
        """Each set of labels, in the order of its scores. One that was not trained is empty."""

    @property
    def ordered_names(self) -> dict[str, tuple[str, ...]]:
        """Each list of names in the settings whose order the weights depend on."""
        return self.label_names

    def check_parts(self) -> None:
        """Raises `BundleError` if the settings and the files are not those of one model.

        It runs no network, reads no graph and needs no key. `model` calls it too.
        """
        self._check_files()
        check_origin(self.bundle, self.ordered_names)

    @abstractmethod
    def _check_files(self) -> None: ...

    @property
    @abstractmethod
    def fewest_batch_tokens(self) -> int:
        """The smallest batch limits that are worth exporting."""

    @property
    @abstractmethod
    def cpu_precision(self) -> CpuPrecision:
        """The one that `auto` takes."""

    @abstractmethod
    def model(self, engine: Engine[Batch, Output]) -> Model:
        """What turns text into that engine's batches, and its outputs into results."""

    @abstractmethod
    def sample_batch(self) -> Batch:
        """A small valid batch, to warm a network up with."""

    @abstractmethod
    def graph_binding(self, graph: Graph, *, bucketed: bool = False) -> GraphBinding[Batch, Output]:
        """The tensors of an ONNX graph or its plan. `bucketed` keeps any convs to a few shapes."""

    @abstractmethod
    def engine_binding(self, choice: EngineChoice) -> EngineBinding[Batch, Output]:
        """The tensors of a network on Triton Server's Python back end."""

    def served_binding(self, deployment: Deployment) -> Binding[Batch, Output]:
        if deployment.engine:
            return self.engine_binding(deployment.engine)
        assert deployment.graph
        precision = deployment.graph.precision
        on_gpu = precision == "fp16" or (precision == "fp32" and has_cuda_driver())
        bucketed = deployment.backend == "onnx" and on_gpu
        return self.graph_binding(deployment.graph, bucketed=bucketed)

    def graph_engine(
        self, run: RunGraph, graph: Graph, *, overlap: bool = True
    ) -> Engine[Batch, Output]:
        binding = self.graph_binding(graph)
        return GraphEngine(run, binding, graph.batch_limits, graph.precision, overlap=overlap)

    def graph_file(self, precision: Precision) -> str:
        """The name of the bundle's own graph."""
        if precision == "int8" and ONNX_INT8 not in self.bundle:
            raise BundleError(f"{self.bundle.path} has no int8 graph: use it in fp32, as 'onnx'")
        return ONNX_INT8 if precision == "int8" else ONNX_FP32

    def onnx_engine(
        self, precision: CpuPrecision | None = None, threads: int | None = None
    ) -> Engine[Batch, Output]:
        """The bundle's own graph on the CPU."""
        from utterly_runtime.engines.onnx_session import (
            open_session,  # a front model has no use for it
        )

        precision = precision or self.cpu_precision
        file = self.graph_file(precision)
        self.bundle.read(file)  # only to check it: a session would keep the bytes beside its own
        graph = Graph(precision, self.cpu_limits, heads=False)
        signature = self.graph_binding(graph).signature
        with self.bundle.parsing(file):
            run = open_session(self.bundle.path / file, threads)
        needed = {spec.name: spec.dims for spec in signature.inputs + signature.outputs}
        check_shapes(self.bundle, file, run.shapes, needed)
        return self.graph_engine(run, graph, overlap=has_room_beside(threads))
