"""What a conv kernel is compiled for. The number of tokens is never part of it."""

from dataclasses import dataclass


def left_padding(taps: int, dilation: int, causal: bool) -> int:
    total = (taps - 1) * dilation
    return total if causal else total // 2


@dataclass(frozen=True)
class ConvShape:
    """One conv, or one for each of two towers, whose weights are joined along the taps.

    Tap k of a tower reads the row `first_shifts[tower] + k * step` away from the one it writes.
    """

    inputs: int  # channels, for each tower
    outputs: int
    taps: tuple[int, ...]
    first_shifts: tuple[int, ...]
    step: int
    transposed: bool = False  # the weight is [inputs, taps, outputs]

    @classmethod
    def of(
        cls, inputs: int, outputs: int, taps: tuple[int, ...], dilation: int, causal: bool
    ) -> "ConvShape":
        first_shifts = tuple(-left_padding(count, dilation, causal) for count in taps)
        return cls(inputs, outputs, taps, first_shifts, dilation)

    def adjoint(self) -> "ConvShape":
        """The conv that gives the input's gradient, from the same weight in the same place."""
        first_shifts = tuple(-shift for shift in self.first_shifts)
        return ConvShape(
            self.outputs, self.inputs, self.taps, first_shifts, -self.step, not self.transposed
        )

    @property
    def towers(self) -> int:
        return len(self.taps)

    @property
    def all_taps(self) -> int:
        return sum(self.taps)

    @property
    def receptive_field(self) -> int:
        """On its longer side: how many rows away the farthest tap reads."""
        return max(
            max(abs(first), abs(first + (count - 1) * self.step))
            for first, count in zip(self.first_shifts, self.taps, strict=True)
        )
