"""How near a served score must be to the bundle's own."""

from collections.abc import Mapping
from dataclasses import dataclass

from utterly_runtime.engines.interface import Precision
from utterly_runtime.errors import UtterlyError

# fp16 is compared with the bundle's fp32 graph, so that the gate needs no GPU.
TOLERANCES: dict[Precision, float] = {"fp32": 1e-4, "int8": 2e-3, "fp16": 1e-2}


class MismatchError(UtterlyError):
    """The server does not answer as the bundle does."""


@dataclass
class Agreement:
    """One served model's scores so far. A message gives a record's number, never its text."""

    model: str
    tolerance: float
    records: int = 0
    largest: float = 0.0

    def require(self, holds: bool, fault: str) -> None:
        if not holds:
            raise MismatchError(
                f"'{self.model}' differs from the bundle on record {self.records}: {fault}"
            )

    def compare(self, served: Mapping[str, float], own: Mapping[str, float]) -> None:
        self.require(served.keys() == own.keys(), "its scores are for other labels")
        for label, score in own.items():
            difference = abs(served[label] - score)
            self.require(
                difference <= self.tolerance,  # NaN fails too
                f"{label!r} scores {served[label]:.4f} there and {score:.4f} here, "
                f"where {self.tolerance:g} is allowed",
            )
            self.largest = max(self.largest, difference)

    def __str__(self) -> str:
        return (
            f"{self.model} agrees with the bundle on {self.records:,} "
            f"record{'s' * (self.records != 1)}: scores within {self.largest:.1e} "
            f"({self.tolerance:g} allowed)"
        )
