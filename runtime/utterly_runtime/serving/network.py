"""A network on the Python back end: any engine, with a packed batch's fields as its tensors."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import triton_python_backend_utils as backend

from utterly_runtime.arrays import Arrays
from utterly_runtime.bundle import PROBE
from utterly_runtime.engines.interface import Batch, BatchLimits, Engine, Output, Precision
from utterly_runtime.kinds import kind_of
from utterly_runtime.model_kind import Model, ModelKind
from utterly_runtime.probe import check_probe
from utterly_runtime.serving.layout import Version
from utterly_runtime.serving.watchdog import Watchdog

ENGINE = "engine"  # the output that holds EngineFacts


@dataclass(frozen=True)
class EngineFacts:
    """These depend on the machine that loads the network, so a front model has to ask."""

    precision: Precision
    batch_limits: BatchLimits


def version_of(args: dict[str, str]) -> Version:
    """The folder that a model was loaded from, by the arguments of its `initialize`."""
    return Version(Path(args["model_repository"], args["model_version"]))


class EngineNetwork(ABC):
    @staticmethod
    @abstractmethod
    def open_engine(
        kind: ModelKind[Batch, Output, Model], name: str, *, device: str | None, threads: int | None
    ) -> Engine[Batch, Output]:
        """Given by `model.py`: the runtime may not import the torch engine."""

    def initialize(self, args: dict[str, str]) -> None:
        version = version_of(args)
        choice = version.deployment.engine
        assert choice
        on_gpu = args["model_instance_kind"] == "GPU"
        device = f"cuda:{args['model_instance_device_id']}" if on_gpu else "cpu"
        if choice.name == "auto" and not find_spec("torch"):
            device = "cpu"
        kind = kind_of(version.bundle)
        self._engine = self.open_engine(kind, choice.name, device=device, threads=choice.threads)
        self._binding = kind.engine_binding(choice)
        if PROBE in version.bundle:
            check_probe(kind.model(self._engine))
        self._watchdog = Watchdog()

    def execute(self, requests: list[Any]) -> list[Any]:
        with self._watchdog:
            return [self._respond(request) for request in requests]

    def _respond(self, request: Any) -> Any:
        inputs = {tensor.name(): tensor.as_numpy() for tensor in request.inputs()}
        outputs = dict(self._binding.answer(self._engine, inputs))
        if ENGINE in request.requested_output_names():
            facts = EngineFacts(self._engine.precision, self._engine.batch_limits)
            outputs[ENGINE] = np.array([msgspec.json.encode(facts)], object)
        return backend.InferenceResponse(tensors_of(outputs))


def tensors_of(arrays: Arrays) -> list[Any]:
    return [backend.Tensor(name, np.ascontiguousarray(array)) for name, array in arrays.items()]
