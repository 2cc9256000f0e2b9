"""What every op does with its arguments: casts them, checks them and picks a back end."""

import os
from importlib.util import find_spec
from typing import Literal, TypeVar

import torch
from torch import Tensor

Backend = Literal["triton", "torch"]
MaybeTensor = TypeVar("MaybeTensor", Tensor, Tensor | None)

TRITON_DTYPES = (torch.float32, torch.float16, torch.bfloat16)
INTERPRETER_DTYPES = (torch.float32, torch.float16)  # it multiplies bfloat16's bits as integers
# Rows are int32 in the kernels, with room for a tile and a conv's padding past the last one.
MOST_TOKENS = 2**30

_HAS_TRITON = find_spec("triton") is not None


def autocast(tensor: MaybeTensor) -> MaybeTensor:
    """The tensor as autocast would hand it to a matrix product."""
    if not isinstance(tensor, Tensor) or tensor.dtype not in TRITON_DTYPES:
        return tensor
    device = tensor.device.type
    if device != "meta" and torch.is_autocast_enabled(device):
        return tensor.to(torch.get_autocast_dtype(device))
    return tensor


def check_rows(name: str, tensor: Tensor) -> None:
    """Checks an op's first argument, whose type and device the others must share."""
    _check_shape(name, tensor, ("tokens", "channels"))
    if tensor.dtype not in (*TRITON_DTYPES, torch.float64):
        raise TypeError(f"{name} must hold floating-point numbers, not {tensor.dtype}")
    if tensor.shape[1] == 0:
        raise ValueError(f"{name} must have at least one channel")
    if tensor.shape[0] > MOST_TOKENS:
        raise ValueError(f"{name} has {tensor.shape[0]} tokens, and the limit is {MOST_TOKENS}")


def check(
    name: str,
    tensor: Tensor,
    shape: tuple[int | str, ...],
    like: Tensor,
    dtype: torch.dtype | None = None,
) -> None:
    """In `shape`, a word stands for any size. The type is that of `like`, unless given."""
    _check_shape(name, tensor, shape)
    if tensor.dtype != (dtype or like.dtype):
        raise TypeError(f"{name} must be {dtype or like.dtype}, not {tensor.dtype}")
    if tensor.device != like.device:
        raise ValueError(f"{name} is on {tensor.device}, but the input is on {like.device}")


def check_count(name: str, value: int) -> None:
    if not isinstance(value, int) or value < 1:
        raise ValueError(f"{name} must be a whole number from 1, not {value!r}")


def check_indices(name: str, tensor: Tensor, length: int | str, like: Tensor) -> None:
    """The kernels take int32. Narrow int64 only once its values are checked, as it may wrap."""
    _check_shape(name, tensor, (length,))
    if tensor.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"{name} must be torch.int32 or torch.int64, not {tensor.dtype}")
    check(name, tensor, (length,), like, tensor.dtype)


def checked_bias(name: str, bias: Tensor | None, outputs: int, like: Tensor) -> Tensor:
    """Zeros stand for None, so that it needs no kernel of its own."""
    if bias is None:
        return like.new_zeros(outputs)
    check(name, bias, (outputs,), like)
    return bias


def checked_offsets(offsets: Tensor, like: Tensor) -> Tensor:
    """The offsets in int32."""
    check_indices("offsets", offsets, "sequences + 1", like)
    if offsets.shape[0] == 0:
        raise ValueError("offsets must hold at least the leading 0")
    if can_read(offsets) and (
        offsets[0] != 0 or offsets[-1] != like.shape[0] or (offsets.diff() < 0).any()
    ):
        raise ValueError(f"offsets must rise from 0 to the number of tokens, {like.shape[0]}")
    return offsets.int()


def can_read(indices: Tensor) -> bool:
    """Reading a GPU's values would stall it and break CUDA graphs; the kernels clamp instead."""
    return not torch.compiler.is_compiling() and indices.is_cpu and type(indices) is Tensor


def uses_triton(backend: Backend | None, x: Tensor) -> bool:
    if backend not in ("triton", "torch", None):
        raise ValueError(f"backend must be 'triton', 'torch' or None, not {backend!r}")
    if backend is None:
        return x.is_cuda and obstacle(x) is None
    if backend == "triton" and (cause := obstacle(x)):
        raise ValueError(f"backend='triton' cannot run here: {cause}")
    return backend == "triton"


def obstacle(x: Tensor) -> str | None:
    """Why the kernels cannot take `x`, if they cannot."""
    if not _HAS_TRITON:
        return "triton is not installed"
    if x.dtype not in TRITON_DTYPES:
        return f"the kernels take float32, float16 and bfloat16, not {x.dtype}"
    if not x.is_cuda:
        if os.environ.get("TRITON_INTERPRET") != "1":
            return f"the input is on {x.device}, not on a CUDA GPU"
        wrong = {x.dtype, autocast(x).dtype} - set(INTERPRETER_DTYPES)
        return f"Triton's interpreter gives wrong values in {wrong.pop()}" if wrong else None
    if torch.cuda.get_device_capability(x.device)[0] < 8:
        return "the kernels need compute capability 8.0 or later"
    return None


def _check_shape(name: str, tensor: Tensor, shape: tuple[int | str, ...]) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}")
    if tensor.dim() != len(shape) or any(
        not isinstance(wanted, str) and size != wanted
        for size, wanted in zip(tensor.shape, shape, strict=True)
    ):
        wanted = ", ".join(str(size) for size in shape)
        raise ValueError(f"{name} must have shape [{wanted}], not {list(tensor.shape)}")
