"""Mends what Triton's interpreter gets wrong, through its private API. Not used on a GPU."""

import dataclasses

import numpy as np
import torch
import triton.language as tl
from triton.runtime import interpreter

from utterly_kernels import arguments

UNREPAIRED_DTYPES = arguments.INTERPRETER_DTYPES


def repair():
    _allow_run_time_loop_bounds()
    _compute_with_bfloat16()
    # Checking each int32 operation in int64 is slow, and only a debug build acts on the result.
    builder = interpreter.interpreter_builder
    builder.options = dataclasses.replace(builder.options, sanitize_overflow=False)


def _allow_run_time_loop_bounds():
    """Triton 3.6 calls int() on a one-element array, which numpy 2.4 refuses."""
    install_methods = interpreter._patch_lang_tensor

    def install_index_too(tensor, scope):
        install_methods(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda value: int(value.handle.data.ravel()[0]))

    interpreter._patch_lang_tensor = install_index_too


def _compute_with_bfloat16():
    """The interpreter holds bfloat16 as uint16, multiplies those bits, and truncates in casts."""
    builder = interpreter.InterpreterBuilder
    plain_dot, plain_cast = builder.create_dot, builder.cast_impl

    def widened(handle):
        if handle.dtype.scalar != tl.bfloat16:
            return handle
        values = torch.from_numpy(np.array(handle.data)).view(torch.bfloat16)
        return interpreter.TensorHandle(values.float().numpy(), tl.float32)

    def dot(self, left, right, *options):
        return plain_dot(self, widened(left), widened(right), *options)

    def cast(self, handle, target):
        if target.scalar != tl.bfloat16:
            return plain_cast(self, widened(handle), target)
        rounded = torch.from_numpy(np.array(widened(handle).data)).bfloat16()
        return interpreter.TensorHandle(rounded.view(torch.uint16).numpy(), tl.bfloat16)

    builder.create_dot, builder.cast_impl = dot, cast
    arguments.INTERPRETER_DTYPES = arguments.TRITON_DTYPES
