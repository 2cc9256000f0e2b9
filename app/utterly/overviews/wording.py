"""Shares, dates and labels as the page writes them."""

from collections.abc import Sequence
from datetime import date

from utterly.overviews.counts import Remark, Subject
from utterly.overviews.periods import Period, Unit
from utterly.reports.markup import Html, count, own_text, tag


def percent(share: float | None) -> str:
    if share is None:
        return "\u2013"
    return "<0.1%" if 0 < share < 0.0005 else f"{100 * share:.1f}%"


def label_name(label: Subject) -> Html:
    return tag("i", label.name.capitalize()) if isinstance(label, Remark) else own_text(label)


def day_name(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


def days_name(first: date, last: date) -> str:
    if first == last:
        return day_name(first)
    return f"{day_name(first).removesuffix(f' {last.year}')} to {day_name(last)}"


def span_name(periods: Sequence[Period]) -> str:
    return days_name(periods[0].first, periods[-1].last)


def period_name(period: Period, unit: Unit) -> str:
    name = f"{period.first:%B %Y}" if unit == "month" else span_name([period])
    return f"{name} (in part)" if period.partial else name


def tick_name(period: Period, unit: Unit) -> str:
    return f"{period.first:%b %Y}" if unit == "month" else f"{period.first.day} {period.first:%b}"


def only_in_the_counts(number: int, noun: str) -> str:
    return f"The counts as CSV or xlsx also have {count(number, f'other {noun}')}."
