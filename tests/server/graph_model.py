"""A `model.py` that stands in for a native back end: the same tensors, on the same ONNX file."""

import triton_python_backend_utils as backend

from utterly_runtime.engines.onnx_session import open_session
from utterly_runtime.kinds import kind_of
from utterly_runtime.serving.layout import GRAPH
from utterly_runtime.serving.network import tensors_of, version_of


class TritonPythonModel:
    def initialize(self, args):
        version = version_of(args)
        self._run = open_session((version.path / GRAPH).read_bytes(), threads=1)
        binding = kind_of(version.bundle).graph_binding(version.deployment.graph)
        self._profile = binding.signature.inputs

    def execute(self, requests):
        return [self._respond(request) for request in requests]

    def _respond(self, request):
        inputs = {tensor.name(): tensor.as_numpy() for tensor in request.inputs()}
        for spec in self._profile:  # TensorRT refuses a shape outside it
            axes = zip(spec.smallest, inputs[spec.name].shape, spec.largest, strict=True)
            assert all(low <= size <= high for low, size, high in axes), spec.name
        return backend.InferenceResponse(tensors_of(self._run(inputs)))
