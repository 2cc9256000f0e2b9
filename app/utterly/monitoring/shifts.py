"""How far each share has moved from the profile. The alert rules in deploy/ have the same test."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Self

from utterly_runtime.profile import Measure

TOLERANCE = 10.0  # points
STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Shift:
    """One bucket's share of the records, in points from 0 to 100."""

    bucket: str
    profile: float
    observed: float
    noise: float  # the change that chance explains, between samples of these two sizes

    @classmethod
    def of(cls, bucket: str, before: int, of_before: int, now: int, of_now: int) -> Self:
        # The mean of the shares, and not the pooled one, by which a single record could stand out.
        mean = (before / of_before + now / of_now) / 2
        error = math.sqrt(mean * (1 - mean) * (1 / of_before + 1 / of_now))
        shares = (before / of_before, now / of_now, STANDARD_ERRORS * error)
        return cls(bucket, *(100 * share for share in shares))

    @property
    def drift(self) -> float:
        """The change beyond the noise."""
        return max(abs(self.observed - self.profile) - self.noise, 0.0)


@dataclass(frozen=True)
class Drift:
    model: str  # the bundle's id
    results: int
    profile_records: int
    tolerance: float
    shifts: dict[Measure, list[Shift]]  # the furthest moved first
    unmeasured: list[Measure]  # in the profile, but not in these files' form

    @property
    def drifted(self) -> list[Measure]:
        """Those with a share that has moved by more than its noise and the tolerance together."""
        return [measure for measure, own in self.shifts.items() if own[0].drift > self.tolerance]

    def to_dict(self) -> dict[str, Any]:
        shifts = {
            measure: [asdict(shift) | {"drift": shift.drift} for shift in own]
            for measure, own in self.shifts.items()
        }
        return {"drifted": self.drifted} | vars(self) | {"shifts": shifts}
