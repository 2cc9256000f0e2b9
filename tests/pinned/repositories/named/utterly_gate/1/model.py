"""The first step of every public model: BYTES tensors in, an envelope out."""

from utterly_runtime.serving.gate import Gate


class TritonPythonModel(Gate):
    pass
