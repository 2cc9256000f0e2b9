"""Stops an interpreted kernel at a load, store or atomic outside the tensor that it points into.

Each tensor argument gets a number in the top bits of its address. Those bits survive all pointer
arithmetic, so an access that lands in a neighbouring argument is caught too. A TMA descriptor goes
through the same loads and stores. This uses the interpreter's private API.

The sanitizer of triton-viz 3.0 does not import with triton 3.9, nor trace our kernels with 3.6.
"""

import numpy as np
import torch
from triton.runtime import interpreter

_ADDRESS_BITS = 56


class OutOfBoundsError(Exception):
    """The interpreter raises it again as an `InterpreterError`."""


def install():
    tensors = []  # of the launch that is running; the first has the number 1
    launch, convert = interpreter.GridExecutor.__call__, interpreter._implicit_cvt

    def launch_and_forget(*args, **kwargs):
        try:
            return launch(*args, **kwargs)
        finally:
            tensors.clear()

    def convert_and_number(argument):
        converted = convert(argument)
        if isinstance(argument, torch.Tensor):
            tensors.append(_Extent(argument))
            converted.handle.data |= np.uint64(len(tensors) << _ADDRESS_BITS)
        return converted

    def checked(method, verb, pointers_at, mask_at):
        def access(builder, *args, **kwargs):
            args = list(args)
            pointers = args[pointers_at]
            addresses = pointers.data & np.uint64(2**_ADDRESS_BITS - 1)
            mask = True if mask_at is None else args[mask_at].data
            touched = pointers.data[np.broadcast_to(mask, addresses.shape).astype(bool)]
            if touched.size:
                _check(touched, tensors, verb)
            args[pointers_at] = interpreter.TensorHandle(addresses, pointers.dtype)
            return method(builder, *args, **kwargs)

        return access

    interpreter.GridExecutor.__call__ = launch_and_forget
    interpreter._implicit_cvt = convert_and_number
    builder = interpreter.InterpreterBuilder
    builder.create_masked_load = checked(builder.create_masked_load, "read", 0, 1)
    builder.create_masked_store = checked(builder.create_masked_store, "write", 0, 2)
    builder.create_atomic_rmw = checked(builder.create_atomic_rmw, "atomic", 1, 3)
    builder.create_atomic_cas = checked(builder.create_atomic_cas, "atomic", 0, None)


def _check(pointers, tensors, verb):
    number = int(pointers[0]) >> _ADDRESS_BITS
    if not 0 < number <= len(tensors):
        raise OutOfBoundsError(f"{verb} far outside every argument")
    extent = tensors[number - 1]
    items = (pointers.view(np.int64) - (number << _ADDRESS_BITS) - extent.address) // extent.item
    if not (inside := extent.holds(items)).all():
        raise OutOfBoundsError(f"{verb} at element {items[~inside][0]} of {extent.description}")


class _Extent:
    """Which elements, counted from a tensor's first, belong to it: a view may have holes."""

    def __init__(self, tensor):
        self.address, self.item, self.size = tensor.data_ptr(), tensor.itemsize, tensor.numel()
        self.description = f"a {tensor.dtype} tensor of shape {list(tensor.shape)}"
        self.axes = None
        if not tensor.is_contiguous():
            axes = zip(tensor.stride(), tensor.shape, strict=True)
            self.axes = sorted((axis for axis in axes if axis[0] and axis[1] > 1), reverse=True)

    def holds(self, items):
        if self.axes is None:
            return (items >= 0) & (items < self.size)
        inside = items >= 0
        for stride, size in self.axes:
            index, items = np.divmod(items, stride)
            inside &= index < size
        return inside & (items == 0)
