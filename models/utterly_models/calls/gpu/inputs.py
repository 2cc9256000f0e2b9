"""A batch as a CUDA graph reads it: padded to one of a few sizes, in one buffer of int32."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from torch import Tensor

from utterly_kernels.conv.operands import GAP
from utterly_runtime.arrays import Int32
from utterly_runtime.calls.packing import Packed
from utterly_runtime.engines.interface import BatchLimits

Array = TypeVar("Array", Tensor, Int32)

_ROWS_A_SPAN = 8  # or more, as a rule; a batch of shorter spans gets a bucket with room for them
_ALIGNMENT = 4  # Triton compiles a kernel again for a pointer that is not on 16 bytes


class Inputs(NamedTuple, Generic[Array]):
    """`Packed`, in rows. What a bucket has left over is gaps, empty spans and empty sequences."""

    ids: Array  # [rows]
    offsets: Array  # [sequences + 1]; a sequence's rows end with the gap after it
    starts: Array  # [spans]
    ends: Array  # [spans]
    span_offsets: Array  # [sequences + 1]


@dataclass(frozen=True)
class Bucket:
    rows: int
    spans: int
    sequences: int
    gap: int  # rows between each sequence and the next

    @classmethod
    def holding(cls, batch: Packed, gap: int, batch_limits: BatchLimits) -> "Bucket":
        """There are four sizes to each doubling of the rows, as cuDNN works on padding too."""
        needed = max(rows_of(batch, gap), 1)
        step = max(batch_limits.tokens // 64, _next_power_of_two(needed) // 8, 1)
        rows = -(-needed // step) * step
        spans = rows // _ROWS_A_SPAN
        if len(batch.starts) >= spans:
            spans = _next_power_of_two(len(batch.starts))
        return cls(rows, spans, batch_limits.sequences, gap)

    @property
    def length(self) -> int:
        """Of the buffer."""
        return sum(map(_aligned, self._lengths))

    def fields(self, buffer: Array) -> Inputs[Array]:
        firsts = accumulate(map(_aligned, self._lengths), initial=0)
        return Inputs(*(buffer[i : i + n] for i, n in zip(firsts, self._lengths, strict=False)))

    def stage(self, batch: Packed, buffer: Int32) -> None:
        fields, count = self.fields(buffer), len(batch.offsets) - 1
        shifts = self.gap * np.arange(count, dtype=np.int32)  # of each sequence
        used = rows_of(batch, self.gap)
        if self.gap and count > 1:
            fields.ids[:] = GAP
            bounds = pairwise(batch.offsets.tolist())
            for shift, (start, end) in zip(shifts.tolist(), bounds, strict=True):
                fields.ids[start + shift : end + shift] = batch.tokens[start:end]
        else:
            _fill(fields.ids, batch.tokens, GAP)
        span_shifts = shifts.repeat(batch.span_offsets[1:] - batch.span_offsets[:-1])
        ends = batch.ends + span_shifts
        last = int(ends[-1]) if len(ends) else 0
        _fill(fields.offsets, batch.offsets[:-1] + shifts, used)
        _fill(fields.starts, batch.starts + span_shifts, last)
        _fill(fields.ends, ends, last)
        _fill(fields.span_offsets, batch.span_offsets, len(ends))

    def staged(self, batch: Packed) -> Int32:
        buffer = np.zeros(self.length, np.int32)
        self.stage(batch, buffer)
        return buffer

    @property
    def _lengths(self) -> tuple[int, ...]:
        return self.rows, self.sequences + 1, self.spans, self.spans, self.sequences + 1


def rows_of(batch: Packed, gap: int) -> int:
    return len(batch.tokens) + gap * max(len(batch.offsets) - 2, 0)


def _fill(field: Int32, values: Int32, filler: int) -> None:
    field[: len(values)] = values
    field[len(values) :] = filler


def _aligned(length: int) -> int:
    return length + -length % _ALIGNMENT


def _next_power_of_two(count: int) -> int:
    return 1 << max(count - 1, 0).bit_length()
