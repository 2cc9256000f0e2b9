"""The names that users choose an engine by."""

from typing import Literal

from utterly_runtime.engines.machine import has_cuda_driver
from utterly_runtime.errors import InputError

CpuPrecision = Literal["fp32", "int8"]

ON_TORCH = ("torch", "triton", "cudnn")  # the last two keep a GPU to one family of paths
ENGINES = ("auto", "onnx", "onnx-int8", *ON_TORCH)

_ONNX_PRECISIONS: dict[str, CpuPrecision] = {"onnx": "fp32", "onnx-int8": "int8"}


def check_engine(name: str) -> None:
    if name not in ENGINES:
        raise InputError(f"there is no engine {name!r}: choose from {', '.join(ENGINES)}")


def is_onnx_runtime(name: str) -> bool:
    """As far as can be told without importing torch, which takes seconds."""
    return name in _ONNX_PRECISIONS or (name == "auto" and not has_cuda_driver())


def onnx_precision(name: str) -> CpuPrecision | None:
    """None leaves it to the bundle."""
    return None if name == "auto" else _ONNX_PRECISIONS[name]
