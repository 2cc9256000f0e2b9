"""The engine of a front model: its own version's network, in the same Triton Server."""

from collections.abc import Callable, Sequence
from functools import cached_property

import msgspec
import numpy as np
import triton_python_backend_utils as backend

from utterly_runtime.arrays import Arrays
from utterly_runtime.engines.graph import BoundEngine, Feed
from utterly_runtime.engines.interface import Batch, BatchLimits, Output, Precision
from utterly_runtime.engines.machine import has_cuda_driver, has_room_beside
from utterly_runtime.errors import UtterlyError
from utterly_runtime.model_kind import Model, ModelKind
from utterly_runtime.serving.layout import Deployment
from utterly_runtime.serving.metrics import Metrics
from utterly_runtime.serving.network import ENGINE, EngineFacts, tensors_of


class NetworkError(UtterlyError):
    """The network did not answer, as when the server is stopping. Another replica may."""


def remote_model(
    kind: ModelKind[Batch, Output, Model], deployment: Deployment, metrics: Metrics
) -> Model:
    return kind.model(_RemoteEngine(kind, deployment, metrics))


class _RemoteEngine(BoundEngine[Batch, Output]):
    def __init__(
        self, kind: ModelKind[Batch, Output, Model], deployment: Deployment, metrics: Metrics
    ) -> None:
        threads = deployment.engine.threads if deployment.engine else None
        overlap = has_cuda_driver() or has_room_beside(threads)
        super().__init__(kind.served_binding(deployment), overlap=overlap)
        self._sample = kind.sample_batch()
        self._graph, self._network = deployment.graph, deployment.network
        self._outputs = self._binding.output_names
        self._metrics = metrics
        self._memory = backend.PreferredMemory(backend.TRITONSERVER_MEMORY_CPU, 0)

    @property
    def batch_limits(self) -> BatchLimits:
        return self._facts.batch_limits

    @property
    def precision(self) -> Precision:
        return self._facts.precision

    @cached_property
    def _facts(self) -> EngineFacts:
        # Asked at the first request: a model cannot call another while the server is starting.
        if self._graph:
            return EngineFacts(self._graph.precision, self._graph.batch_limits)
        answer = self._wait(lambda: self._infer([ENGINE], self._binding.feed(self._sample).inputs))
        return msgspec.json.decode(answer[ENGINE][0], type=EngineFacts)

    def _feed(self, batch: Batch) -> Feed[Output]:
        self._metrics.ran(int(batch.offsets[-1]))
        return super()._feed(batch)

    def _wait(self, outputs: Callable[[], Arrays]) -> Arrays:
        left = self._metrics.enter("network")
        try:
            return outputs()
        finally:
            self._metrics.enter(left)

    def _run(self, inputs: Arrays) -> Arrays:
        return self._infer(self._outputs, inputs)

    def _infer(self, outputs: Sequence[str], inputs: Arrays) -> Arrays:
        response = backend.InferenceRequest(
            model_name=self._network,
            inputs=tensors_of(inputs),
            requested_output_names=list(outputs),
            preferred_memory=self._memory,
        ).exec()
        if response.has_error():
            cause = response.error().message().partition("\n")[0]
            raise NetworkError(f"{self._network} failed: {cause}")
        # Copied out of the server's shared memory.
        return {tensor.name(): np.array(tensor.as_numpy()) for tensor in response.output_tensors()}
