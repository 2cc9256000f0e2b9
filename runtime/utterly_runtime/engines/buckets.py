"""The few sizes that a graph is run at, where a change of shape is costly.

ONNX Runtime plans a CUDA conv again whenever its shape changes (microsoft/onnxruntime#23006), and
TensorRT 11.1 and 11.2 lose GPU memory whenever a plugin's shapes change (NVIDIA/TensorRT#4849).
"""

_FRACTIONS = (64, 16, 4, 1)


def bucket(size: int, largest: int) -> int:
    return next(largest // part for part in _FRACTIONS if largest // part >= size)
