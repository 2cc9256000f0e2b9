"""Compares two models' labels at one level."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from utterly.comparison.bootstrap import Row, f1_intervals
from utterly.comparison.results import (
    Change,
    Difference,
    LabelChanges,
    Labels,
    Level,
    LevelComparison,
)
from utterly_models.calls.evaluation import score_level


@dataclass
class Answers:
    """Each model's labels for every row of a level: each call, utterance or ticket."""

    old: list[Labels] = field(default_factory=list)
    new: list[Labels] = field(default_factory=list)
    offsets: list[int] = field(default_factory=lambda: [0])  # of each record's rows
    _shared: dict[Labels, Labels] = field(default_factory=dict)

    def add(self, old: Sequence[Labels], new: Sequence[Labels]) -> bool:
        """Takes one record's rows, and says whether any has changed."""
        start = self.offsets[-1]
        self.old += map(self._in_order, old)
        self.new += map(self._in_order, new)
        self.offsets.append(len(self.old))
        return self.old[start:] != self.new[start:]

    def _in_order(self, labels: Labels) -> Labels:
        """Two models may list the same labels in different orders."""
        if labels not in self._shared:
            self._shared[labels] = tuple(sorted(labels))
        return self._shared[labels]


def compare_level(
    level: Level, answers: Answers, truth: Sequence[Labels | None], ids: Sequence[str | int | None]
) -> LevelComparison:
    old, new = answers.old, answers.new
    changes = [
        Change(id, number, turn if level == "utterances" else None, old[at], new[at], truth[at])
        for number, (id, span) in enumerate(zip(ids, pairwise(answers.offsets), strict=True), 1)
        for turn, at in enumerate(range(*span), 1)
        if old[at] != new[at]
    ]
    macro = micro = None
    f1: dict[str, tuple[float, float]] = {}
    if any(truth):
        before, after = score_level(truth, old), score_level(truth, new)
        of_macro, of_micro = f1_intervals(_labelled(answers, truth)) or (None, None)
        macro = Difference(
            before.macro_f1, after.macro_f1, after.macro_f1 - before.macro_f1, of_macro
        )
        micro = Difference(
            before.micro_f1, after.micro_f1, after.micro_f1 - before.micro_f1, of_micro
        )
        supported = (name for name, own in before.labels.items() if own.support)
        f1 = {name: (before.labels[name].f1, after.labels[name].f1) for name in supported}

    had, has = (Counter(label for row in rows for label in row) for rows in (old, new))
    gained = Counter(label for own in changes for label in own.new if label not in own.old)
    lost = Counter(label for own in changes for label in own.old if label not in own.new)
    labels = {
        name: LabelChanges(
            had[name], has[name], gained[name], lost[name], *f1.get(name, (None, None))
        )
        for name in sorted({*had, *has, *f1}, key=lambda own: (-gained[own] - lost[own], own))
    }
    labelled = sum(own is not None for own in truth) if macro else 0
    agreement = 100 * (len(old) - len(changes)) / len(old)
    return LevelComparison(len(old), agreement, labelled, macro, micro, labels, changes)


def _labelled(answers: Answers, truth: Sequence[Labels | None]) -> Iterator[list[Row]]:
    for start, end in pairwise(answers.offsets):
        rows = zip(truth[start:end], answers.old[start:end], answers.new[start:end], strict=True)
        if known := [(tuple(sorted({*true})), a, b) for true, a, b in rows if true is not None]:
            yield known
