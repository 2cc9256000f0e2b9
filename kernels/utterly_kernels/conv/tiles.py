"""Which tile a conv runs with: short rules from the shape and the chip, so nobody autotunes."""

from dataclasses import dataclass

import torch

from utterly_kernels.chips import Chip
from utterly_kernels.conv.shapes import ConvShape


@dataclass(frozen=True)
class ConvTile:
    rows: int
    columns: int
    extra_columns: int
    depth: int  # input channels a step
    warps: int
    stages: int
    tma: bool = False

    @property
    def width(self) -> int:
        return self.columns + self.extra_columns


@dataclass(frozen=True)
class GradientTile:
    outputs: int
    inputs: int
    rows: int  # tokens a step
    warps: int
    stages: int


def dot_precision(dtype: torch.dtype) -> str:
    """TF32 only where torch allows it for both convs and matrix products, as this op is both."""
    settings = (torch.backends.cuda.matmul, torch.backends.cudnn.conv)  # type: ignore[attr-defined]
    allowed = dtype == torch.float32 and all(s.fp32_precision == "tf32" for s in settings)
    return "tf32" if allowed else "ieee"


def conv_tile(shape: ConvShape, tokens: int, dtype: torch.dtype, chip: Chip) -> ConvTile:
    """The largest tile that leaves no multiprocessor idle: it reads the least for each product."""
    columns, extra = _columns(shape.outputs, chip)
    if dtype == torch.float32:
        return ConvTile(64, min(columns, 64), 0, 16, warps=4, stages=3)
    depth = _depth(shape.inputs)
    tma = chip.capability == 90 and shape.inputs % 16 == 0 and shape.outputs % 16 == 0
    for tile in (
        ConvTile(128, columns, extra, depth, warps=8, stages=4 if tma else 3, tma=tma),
        ConvTile(64, min(columns, 64), 0, depth, warps=4, stages=4),
    ):
        if tokens * shape.towers * shape.outputs >= chip.multiprocessors * tile.rows * tile.width:
            return tile
    return ConvTile(64, min(columns, 32), 0, depth, warps=4, stages=4)


def gradient_tile(shape: ConvShape, dtype: torch.dtype) -> GradientTile:
    if dtype == torch.float32:
        return GradientTile(64, 64, 16, warps=4, stages=3)
    outputs, inputs = (128 if n % 128 == 0 else 64 for n in (shape.outputs, shape.inputs))
    return GradientTile(outputs, inputs, 64, warps=4 if outputs == 64 else 8, stages=3)


def _columns(outputs: int, chip: Chip) -> tuple[int, int]:
    for columns, extra in ((16, 0), (32, 0), (32, 16), (64, 0), (64, 32), (128, 0)):
        if outputs <= columns + extra:
            return columns, extra
    if chip.capability == 90:  # the others lack the registers or the shared memory
        for columns, extra in ((256, 0), (128, 64)):
            if outputs % (columns + extra) == 0:
                return columns, extra
    return (128, 64) if outputs == 192 else (128, 0)


def _depth(inputs: int) -> int:
    return next((depth for depth in (64, 32, 16) if inputs % depth == 0), 32)
