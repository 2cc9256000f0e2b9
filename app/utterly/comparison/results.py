"""What a comparison finds. Agreement is in per cent, and F1 in points from 0 to 100."""

from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

Level = Literal["calls", "utterances", "tickets"]
Labels = tuple[str, ...]
Verdict = Literal["worse", "better", "changed"]


@dataclass(frozen=True, slots=True)
class Change:
    """A call, an utterance or a ticket that the two models label differently."""

    id: str | int | None
    number: int  # of the call or ticket, from 1
    turn: int | None  # of an utterance, from 1
    old: Labels
    new: Labels
    true: Labels | None

    @property
    def name(self) -> str:
        name = f"#{self.number}" if self.id is None else str(self.id)
        return f"{name}, utterance {self.turn}" if self.turn else name

    @property
    def verdict(self) -> Verdict:
        """By its count of missed and false labels."""
        if self.true is None:
            return "changed"
        old, new = (len(set(self.true) ^ set(own)) for own in (self.old, self.new))
        return "worse" if new > old else "better" if new < old else "changed"


@dataclass(frozen=True)
class LabelChanges:
    old: int  # how many rows each model gives it
    new: int
    gained: int
    lost: int
    old_f1: float | None  # None where no row has it as a true label
    new_f1: float | None


@dataclass(frozen=True)
class Difference:
    old: float
    new: float
    difference: float
    interval: tuple[float, float] | None  # 95%, of the difference; None with too few records


@dataclass(frozen=True)
class LevelComparison:
    count: int
    agreement: float  # the rows that get exactly the same labels
    labelled: int
    macro_f1: Difference | None  # None without true labels
    micro_f1: Difference | None  # for tickets, that is top-1 accuracy
    labels: dict[str, LabelChanges] = field(repr=False)  # the most changed first
    changes: list[Change] = field(repr=False)


@dataclass(frozen=True)
class Comparison:
    old: str | None  # each bundle's id
    new: str | None
    levels: dict[Level, LevelComparison]
    failures: list[str]  # why the gate fails

    @property
    def passed(self) -> bool:
        return not self.failures

    def to_dict(self) -> dict[str, Any]:
        return {"passed": self.passed, **msgspec.to_builtins(self)}
