"""Which labels' shares rose or fell beyond chance.

Each comparison is Fisher's exact test. Real weeks differ more than coin tosses do, so the counts
are first divided by how much more (Rao and Scott's correction), or a large centre would see every
label change every week. Holm's method then holds all the tests together to one level.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Literal, NamedTuple

from utterly.overviews.counts import Counts, Subject
from utterly.overviews.periods import Period

LEVEL = 0.05

_MOST_BEFORE = 8  # periods that the latest is compared with
_FEWEST_FOR_HALVES = 6


@dataclass(frozen=True)
class Comparison:
    name: Literal["latest", "halves"]
    before: Sequence[Period]
    after: Sequence[Period]


@dataclass(frozen=True)
class Change:
    label: Subject
    comparison: Comparison
    before: Counts
    after: Counts
    p_value: float  # before Holm's correction

    @property
    def shares(self) -> tuple[float, float]:
        return self.before.share(self.label) or 0, self.after.share(self.label) or 0

    @property
    def rose(self) -> bool:
        return self.shares[1] > self.shares[0]


class _Spread(NamedTuple):
    dispersion: float  # the variance of a label's count in a period, over the binomial one
    freedom: int
    variance: float  # the binomial one


def comparisons_of(periods: Sequence[Period]) -> Iterator[Comparison]:
    """A part of a week has another mix of weekdays, so only whole periods are compared."""
    whole = [own for own in periods if own.counts.total and not own.partial]
    if len(whole) > 1:
        yield Comparison("latest", whole[-1 - _MOST_BEFORE : -1], whole[-1:])
    if len(whole) >= _FEWEST_FOR_HALVES:
        yield Comparison("halves", whole[: len(whole) // 2], whole[len(whole) // 2 :])


def changes_in(comparisons: Sequence[Comparison]) -> list[Change]:
    """The largest first."""
    tested = [change for own in comparisons for change in _tested(own)]
    kept = []
    for rank, change in enumerate(sorted(tested, key=lambda own: own.p_value)):
        if change.p_value > LEVEL / (len(tested) - rank):
            break
        kept.append(change)
    return sorted(kept, key=lambda own: -abs(own.shares[1] - own.shares[0]))


def _tested(comparison: Comparison) -> Iterator[Change]:
    sides = [[own.counts for own in side] for side in (comparison.before, comparison.after)]
    before, after = map(Counts.merged, sides)
    spreads = {
        label: _spread(sides, label)
        for label in before.subjects | after.subjects
        if before.out_of(label) and after.out_of(label)
    }
    usual = _usual_excess(spreads.values())
    for label, spread in spreads.items():
        # A few periods may understate a label's own dispersion, so it has at least the usual one.
        dispersion = max(spread.dispersion, 1 + usual * spread.variance)
        table = (
            round(number / dispersion)
            for own in (before, after)
            for number in (own.subjects[label], own.out_of(label) - own.subjects[label])
        )
        yield Change(label, comparison, before, after, fisher(*table))


def _spread(sides: Sequence[Sequence[Counts]], label: Subject) -> _Spread:
    """From how the periods of each side differ."""
    squares, freedom, variances = 0.0, 0, []
    for side in sides:
        pairs = [(own.subjects[label], own.out_of(label)) for own in side if own.out_of(label)]
        share = sum(given for given, _ in pairs) / sum(total for _, total in pairs)
        if 0 < share < 1 and len(pairs) > 1:
            variances += [n * share * (1 - share) for _, n in pairs]
            squares += sum((k - n * share) ** 2 / (n * share * (1 - share)) for k, n in pairs)
            freedom += len(pairs) - 1
    return _Spread(squares / freedom, freedom, fmean(variances)) if freedom else _Spread(1, 0, 0)


def _usual_excess(spreads: Iterable[_Spread]) -> float:
    """The median label's dispersion beyond 1, for each unit of its binomial variance."""
    # The median of a chi-square lies below its mean, by Wilson and Hilferty's factor.
    excesses = [
        (own.dispersion / (1 - 2 / (9 * own.freedom)) ** 3 - 1) / own.variance
        for own in spreads
        if own.freedom
    ]
    return max(median(excesses), 0) if excesses else 0


def fisher(a: int, b: int, c: int, d: int) -> float:
    """The p-value of the table [[a, b], [c, d]]: twice its smaller tail."""
    if a * d > b * c:
        a, b, c, d = b, a, d, c
    margins = sum(math.lgamma(n + 1) for n in (a + b, c + d, a + c, b + d))
    term = math.exp(margins - sum(math.lgamma(n + 1) for n in (a, b, c, d, a + b + c + d)))
    tail = 0.0
    while term > 1e-12 * tail:
        tail += term
        term *= a * d / ((b + 1) * (c + 1))
        a, b, c, d = a - 1, b + 1, c + 1, d - 1
    return min(2 * tail, 1)
