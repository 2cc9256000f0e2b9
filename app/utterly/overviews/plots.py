"""Bars and lines over periods. Their text is HTML, so it keeps its size at any width."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from utterly.overviews.periods import Period, Unit
from utterly.overviews.wording import tick_name
from utterly.reports.markup import Content, Html, tag


class Point(NamedTuple):
    value: float | None  # None: a share of no records
    partial: bool
    tip: str
    link: str | None = None


def bars(points: Sequence[Point], suffix: str = "") -> Content:
    top = _top(points, least=2)
    columns = (
        _column(own, tag("span.partial" if own.partial else "span", style=_at("height", own, top)))
        for own in points
    )
    return _y_axis(top, suffix), tag("div.area.bars", columns)


def line(points: Sequence[Point]) -> Content:
    """Of shares in percent. It breaks where a period has no records."""
    top = _top(points, least=0.1)
    drawing = tag(
        "svg",
        _segments(points, top),
        viewBox=f"0 0 {len(points)} 100",
        preserveAspectRatio="none",
        aria_hidden="true",
    )
    dots = (
        None
        if own.value is None
        else tag("span.partial" if own.partial else "span", style=_at("bottom", own, top))
        for own in points
    )
    return _y_axis(top, "%"), tag("div.area.line", drawing, map(_column, points, dots))


def x_axis(periods: Sequence[Period], unit: Unit, most: int) -> Content:
    """Ticks are counted back from the last period, which matters most."""
    step = max(math.ceil((len(periods) - 1) / (most - 1)), 1)
    named = range(len(periods) - 1, -1, -step)
    ticks = (
        tag(
            "span", tick_name(periods[n], unit), style=f"left:{100 * (n + 0.5) / len(periods):.1f}%"
        )
        for n in reversed(named)
    )
    return tag("span"), tag("div.x", ticks)


def _top(points: Sequence[Point], least: float) -> float:
    """A round number whose half is round too."""
    most = max(least, *(own.value or 0 for own in points))
    power: float = 10 ** math.floor(math.log10(most))
    steps = (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10) if power != 1 else (1, 2, 4, 6, 8, 10)
    return next(step * power for step in steps if step * power >= most)


def _y_axis(top: float, suffix: str) -> Html:
    return tag("div.y", (tag("span", f"{own:,.10g}{suffix}") for own in (top, top / 2, 0)))


def _at(side: str, point: Point, top: float) -> str:
    return f"{side}:{100 * (point.value or 0) / top:.1f}%"


def _column(point: Point, mark: Html | None) -> Html:
    return tag("a", mark, href=point.link, title=point.tip, tabindex="-1")


def _segments(points: Sequence[Point], top: float) -> Iterator[Html]:
    for n, (left, right) in enumerate(pairwise(points)):
        if left.value is not None and right.value is not None:
            start, end = (100 - 100 * value / top for value in (left.value, right.value))
            name = "path.partial" if left.partial or right.partial else "path"
            yield tag(name, d=f"M{n}.5 {start:.1f}L{n + 1}.5 {end:.1f}")
