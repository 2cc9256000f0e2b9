"""A quick check of each kernel, forward and backward, against its reference in float64."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from utterly_kernels import attention_pool, dilated_conv1d, span_max_pool

# The error's norm over the result's: a few roundings. fp32 allows for TF32 being switched on.
_LIMITS = {torch.float32: 2e-3, torch.float16: 2e-3, torch.bfloat16: 1e-2}
_WIDTH = 96


@dataclass(frozen=True)
class Check:
    op: str
    dtype: str
    error: float  # the largest among the result and the gradients
    limit: float
    failure: str = ""  # why it gave no result

    @property
    def passed(self) -> bool:
        return self.error <= self.limit


def check_kernels(device: str, tokens: int = 3000) -> Iterator[Check]:
    offsets = torch.tensor([0, tokens // 3, tokens // 3, tokens], dtype=torch.int32, device=device)
    ops: dict[str, tuple[Callable[..., Tensor], list[tuple[int, ...]]]] = {
        "dilated_conv1d": (
            partial(dilated_conv1d, offsets=offsets, dilation=2),
            [(_WIDTH, 3, _WIDTH), (_WIDTH,)],
        ),
        "span_max_pool": (partial(span_max_pool, starts=offsets[:-1], ends=offsets[1:]), []),
        "attention_pool": (
            lambda h, w, b, backend: attention_pool(h, w, b, offsets, backend=backend)[0],
            [(_WIDTH,), (1,)],
        ),
    }
    generator = torch.Generator().manual_seed(0)
    for name, (op, shapes) in ops.items():
        values = [torch.randn(tokens, _WIDTH, generator=generator)]
        values += [torch.randn(shape, generator=generator) / _WIDTH**0.5 for shape in shapes]
        for dtype, limit in _LIMITS.items():
            operands = [value.to(device, dtype) for value in values]
            type_name = str(dtype).removeprefix("torch.")
            try:
                ours = _with_gradients(partial(op, backend="triton"), operands)
            except Exception as cause:  # such as a kernel that does not compile for this GPU
                yield Check(name, type_name, torch.nan, limit, f"{type(cause).__name__}: {cause}")
                continue
            exact = _with_gradients(partial(op, backend="torch"), [t.double() for t in operands])
            errors = [(a - b).norm() / b.norm() for a, b in zip(ours, exact, strict=True)]
            yield Check(name, type_name, float(torch.stack(errors).max()), limit)


def _with_gradients(op: Callable[..., Tensor], operands: Sequence[Tensor]) -> list[Tensor]:
    leaves = [operand.detach().requires_grad_() for operand in operands]
    result = op(*leaves)
    return [result.detach(), *torch.autograd.grad(result, leaves, result.detach())]
