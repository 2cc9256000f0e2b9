"""Which tile a conv runs with: short rules from the shape and the chip, and rivals to time."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log2

import torch

from utterly_kernels.chips import Chip
from utterly_kernels.conv.shapes import ConvShape

SLICE = 64  # the most columns that an epilogue takes at a time
_RIVALS = 2
_BARRIER_BYTES = 2048  # with the shared memory that the driver keeps for each program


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

    @property
    def stored_columns(self) -> int:
        """The block of a TMA store, which must divide both accumulators."""
        return min(self.extra_columns or self.columns, SLICE)

    def shared_bytes(self, dtype: torch.dtype, *, persistent: bool) -> int:
        """An upper bound. A persistent program keeps loading while its epilogue runs."""
        loads = self.stages * self.depth * (self.rows + self.width) * dtype.itemsize
        if persistent:
            return loads + 4 * self.rows * self.stored_columns + _BARRIER_BYTES
        return max(loads, 4 * self.rows * SLICE) + _BARRIER_BYTES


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


def conv_tiles(shape: ConvShape, tokens: int, dtype: torch.dtype, chip: Chip) -> list[ConvTile]:
    """The two or three tiles worth timing for `convolve`, with the rule's choice first."""
    columns, extra = _columns(shape.outputs, chip)
    if dtype == torch.float32:
        return [ConvTile(rows, min(columns, 64), 0, 16, warps=4, stages=3) for rows in (64, 32)]
    depth = _depth(shape.inputs)
    tma = chip.capability == 90 and shape.inputs % 16 == 0 and shape.outputs % 16 == 0
    stages = 4 if tma else 3
    ladder = [ConvTile(128, columns, extra, depth, 8, stages, tma), *_small_tiles(columns, depth)]
    # Where two of these fit a multiprocessor, one's epilogue can hide under the other's loop.
    halved = ConvTile(128, min(columns, 128), 0, depth, warps=8, stages=3, tma=tma)
    tiles = _with_rivals(_first_to_fill(ladder, shape, tokens, chip), [*ladder, halved])
    return [t for t in tiles if t.shared_bytes(dtype, persistent=False) <= chip.shared_bytes]


def stream_obstacle(shape: ConvShape, dtype: torch.dtype, chip: Chip) -> str | None:
    """Why the persistent conv cannot run this, if it cannot."""
    if chip.capability != 90:
        return f"the persistent conv needs sm_90, not sm_{chip.capability}"
    if dtype not in (torch.float16, torch.bfloat16):
        return f"the persistent conv takes float16 and bfloat16, not {dtype}"
    if shape.inputs % 8 or shape.outputs % 8:
        return (
            "the persistent conv needs channels in multiples of 8, "
            f"not {shape.inputs} inputs and {shape.outputs} outputs"
        )
    return None


def stream_tiles(shape: ConvShape, length: int, dtype: torch.dtype, chip: Chip) -> list[ConvTile]:
    """The two or three tiles worth timing for `convolve_stream`, with the rule's choice first."""
    if cause := stream_obstacle(shape, dtype, chip):
        raise ValueError(cause)
    columns, extra = _columns(shape.outputs, chip)
    # TMA fills a block past the last channel with zeros, so 48 inputs take one step and not three.
    depth = 32 if 0 < shape.inputs % 64 <= 32 else 64
    if shape.outputs % 128 == 0:  # not 128 x 256, whose pooling spills here
        ladder = [
            ConvTile(256, 128, 0, depth, warps=8, stages=3, tma=True),
            ConvTile(128, 128, 0, depth, warps=8, stages=4, tma=True),
        ]
    else:
        warps = 8 if columns >= 128 else 4
        ladder = [ConvTile(128, columns, extra, depth, warps, stages=4, tma=True)]
    ladder += _small_tiles(columns, depth, tma=True)
    return _with_rivals(_first_to_fill(ladder, shape, length, chip), ladder)


def resident_programs(tile: ConvTile, dtype: torch.dtype, chip: Chip) -> int:
    """How many persistent programs run at once. Two of four warps always have the registers."""
    twice = tile.warps <= 4 and 2 * tile.shared_bytes(dtype, persistent=True) <= chip.shared_bytes
    return chip.multiprocessors * (2 if twice else 1)


def gradient_tile(shape: ConvShape, dtype: torch.dtype) -> GradientTile:
    if dtype == torch.float32:
        return GradientTile(64, 64, 16, warps=4, stages=3)
    outputs, inputs = (128 if n % 128 == 0 else 64 for n in (shape.outputs, shape.inputs))
    return GradientTile(outputs, inputs, 64, warps=4 if outputs == 64 else 8, stages=3)


def _small_tiles(columns: int, depth: int, *, tma: bool = False) -> list[ConvTile]:
    return [ConvTile(64, min(columns, most), 0, depth, 4, 4, tma) for most in (64, 32)]


def _first_to_fill(ladder: Sequence[ConvTile], shape: ConvShape, rows: int, chip: Chip) -> ConvTile:
    """The largest tile that leaves no multiprocessor idle: it reads the least for its work."""
    share = rows * shape.towers * shape.outputs / chip.multiprocessors
    return next((tile for tile in ladder if tile.rows * tile.width <= share), ladder[-1])


def _with_rivals(choice: ConvTile, tiles: Sequence[ConvTile]) -> list[ConvTile]:
    """The choice, then the tiles nearest to it in size."""
    area = choice.rows * choice.width
    rivals = [tile for tile in dict.fromkeys(tiles) if tile != choice]
    rivals.sort(key=lambda tile: abs(log2(tile.rows * tile.width / area)))
    return [choice, *rivals[:_RIVALS]]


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
