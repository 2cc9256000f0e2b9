"""Gathers days into weeks or months, and tells which of those the results cover only in part."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import accumulate, pairwise
from typing import Literal

from utterly.overviews.counts import Counts

Unit = Literal["day", "week", "month"]

_MOST_DAYS: dict[Unit, int] = {"day": 20, "week": 371}  # three weeks hold two whole ones
_STRAYS = 0.01  # at most, of the records at each end
_USUAL_GAP = timedelta(14)
_DAY = timedelta(1)


@dataclass(frozen=True)
class Period:
    first: date
    last: date
    counts: Counts
    partial: bool


def usual_days(days: Mapping[date, Counts]) -> list[date]:
    """In order, without the few that lie far from all the rest, as a mistyped year does."""
    if not (ordered := sorted(days)):
        return []
    totals = list(accumulate(days[day].total for day in ordered))
    first, last = (bisect_left(totals, own * totals[-1]) for own in (_STRAYS, 1 - _STRAYS))
    gaps = [later - day for day, later in pairwise(ordered)]
    widest = max(2 * max(gaps[first:last], default=_DAY), _USUAL_GAP)
    while first > 0 and gaps[first - 1] <= widest:
        first -= 1
    while last < len(gaps) and gaps[last] <= widest:
        last += 1
    return ordered[first : last + 1]


def unit_for(first: date, last: date) -> Unit:
    days = (last - first).days + 1
    return next((unit for unit, most in _MOST_DAYS.items() if days <= most), "month")


def periods_of(days: Mapping[date, Counts], unit: Unit) -> Iterator[Period]:
    """Every one from the first day to the last. A week starts on Monday."""
    first, last = min(days), max(days)
    weekdays = {day.weekday() for day in days} if (last - first).days >= 6 else set(range(7))
    start = {"day": first, "week": first - first.weekday() * _DAY, "month": first.replace(day=1)}[
        unit
    ]
    while start <= last:
        month = ((start + 31 * _DAY).replace(day=1) - start).days
        own = [start + n * _DAY for n in range({"day": 1, "week": 7, "month": month}[unit])]
        # A centre that is closed at weekends has a whole week by Friday.
        partial = any(not first <= day <= last and day.weekday() in weekdays for day in own)
        yield Period(
            start, own[-1], Counts.merged(days[day] for day in own if day in days), partial
        )
        start = own[-1] + _DAY
