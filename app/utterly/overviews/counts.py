"""How often each label was given in a group of results."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

MOST_EXAMPLES = 3


@dataclass(frozen=True, eq=False)
class Remark:
    """What is counted as a label is, and equals no label of any name."""

    name: str

    def __str__(self) -> str:
        return f"({self.name})"


NO_LABEL, UNFAMILIAR = Remark("no label"), Remark("unfamiliar")

Subject = str | Remark


@dataclass(slots=True)
class Counts:
    total: int = 0
    judged: int = 0  # by a model that can tell an unfamiliar record
    subjects: Counter[Subject] = field(default_factory=Counter)
    # Places in `Examples`. The garbage collector would walk lists, of which there may be a million.
    examples: dict[Subject, tuple[int, ...]] = field(default_factory=dict)

    @classmethod
    def merged(cls, parts: Iterable["Counts"]) -> Self:
        whole = cls()
        for part in parts:
            whole.total += part.total
            whole.judged += part.judged
            whole.subjects.update(part.subjects)
            for subject, places in part.examples.items():
                whole.examples[subject] = whole.examples.get(subject, ()) + places
        for subject, places in whole.examples.items():  # from all through the parts
            whole.examples[subject] = places[:: max(len(places) // MOST_EXAMPLES, 1)][
                :MOST_EXAMPLES
            ]
        return whole

    def out_of(self, subject: Subject) -> int:
        return self.judged if subject is UNFAMILIAR else self.total

    def share(self, subject: Subject) -> float | None:
        return self.subjects[subject] / out_of if (out_of := self.out_of(subject)) else None

    def labels(self) -> list[Subject]:
        """The commonest first."""
        labels = (own for own in self.subjects if own is not UNFAMILIAR)
        return sorted(labels, key=lambda own: (-self.subjects[own], str(own)))
