"""The sections of the page that need dates: the volume, what changed, and each label over time."""

from collections.abc import Iterator, Sequence

from utterly.overviews.changes import Change, Comparison
from utterly.overviews.counts import UNFAMILIAR, Subject
from utterly.overviews.panels import Panels
from utterly.overviews.plots import Point, bars, line, x_axis
from utterly.overviews.summary import MOST_PERIODS, Overview
from utterly.overviews.wording import (
    label_name,
    only_in_the_counts,
    percent,
    period_name,
    span_name,
)
from utterly.reports.markup import Content, Html, count, tag

_UNFOLDED = 8  # changes of each comparison
_COMMONEST_PLOTTED, _MOST_PLOTTED = 15, 24


def volume_plot(overview: Overview) -> Html:
    periods, unit = overview.periods[-MOST_PERIODS:], overview.unit
    points = [
        Point(
            own.counts.total,
            own.partial,
            f"{period_name(own, unit)}: {count(own.counts.total, overview.noun)}",
        )
        for own in periods
    ]
    remarks = [
        f"The last {len(periods)} {unit}s." * (len(periods) < len(overview.periods)),
        f" A hatched {unit} is covered only in part." * any(own.partial for own in periods),
    ]
    return tag(
        "figure.volume",
        tag("figcaption", tag("b", f"{overview.noun.capitalize()}s a {unit}. "), remarks),
        tag("div.plot", bars(points), x_axis(periods, unit, 5)),
    )


def changes_section(overview: Overview, panels: Panels) -> Html:
    lists = [_changes(overview, own, panels) for own in overview.comparisons]
    too_few = tag("p.faint", f"It takes two whole {overview.unit}s to tell.")
    return tag(
        "section.changes",
        tag("h2", "What rose or fell", tag("small", "in share, beyond chance")),
        tag("div.pair", lists) if lists else too_few,
    )


def _changes(overview: Overview, comparison: Comparison, panels: Panels) -> Html:
    unit, before, after = overview.unit, comparison.before, comparison.after
    if comparison.name == "latest":
        title = f"In the last {'whole ' * (unit != 'day')}{unit}"
        against = f"the {count(len(before), unit) if len(before) > 1 else unit} before"
    else:
        is_cut = len(overview.periods) > MOST_PERIODS
        title = f"Over the last {MOST_PERIODS} {unit}s" if is_cut else "Over the whole time"
        against = span_name(before)
    changes = [own for own in overview.changes if own.comparison is comparison]
    items = [_change(own, overview.noun, panels) for own in changes]
    summary = tag("summary", count(len(items) - _UNFOLDED, "smaller change"))
    return tag(
        "div",
        tag("h3", title),
        tag("p.faint", f"{span_name(after)}, against {against}"),
        tag("ul", items[:_UNFOLDED]),
        None if changes else tag("p", "Nothing moved by more than chance would explain."),
        tag("details", summary, tag("ul", items[_UNFOLDED:])) if items[_UNFOLDED:] else None,
    )


def _change(change: Change, noun: str, panels: Panels) -> Html:
    label, (before, after) = change.label, change.shares
    extra = count(round(abs(after - before) * change.after.out_of(label)), noun)
    sides = (change.before, change.comparison.before), (change.after, change.comparison.after)
    first, second = (
        tag("a", percent(own.share(label)), href=panels.link(own, label, span_name(periods)))
        for own, periods in sides
    )
    return tag(
        "li",
        _arrow(change),
        tag(
            "span",
            tag("b", label_name(label)),
            tag("small", f"{extra} {'more' if change.rose else 'fewer'} than expected"),
        ),
        tag("span.shares", first, " \u2192 ", tag("b", second)),
    )


def _arrow(change: Change) -> Html:
    if change.rose:
        return tag("span.rose", "\u25b2", role="img", aria_label="rose")
    return tag("span.fell", "\u25bc", role="img", aria_label="fell")


def labels_over_time(overview: Overview, panels: Panels) -> Html:
    """Those that changed come first."""
    labels = overview.whole.labels()
    changed = {own.label: own for own in reversed(overview.changes)}
    unfamiliar = [UNFAMILIAR] * bool(overview.whole.judged)
    first = [own.label for own in overview.changes]
    plotted = list(dict.fromkeys([*first, *unfamiliar, *labels[:_COMMONEST_PLOTTED]]))
    plotted = plotted[:_MOST_PLOTTED]
    left_out = len(set(labels) - set(plotted))
    return tag(
        "section",
        tag("h2", "Each label over time"),
        tag(
            "p.faint",
            f"The line is the label's share, and the bars are its {overview.noun}s a "
            f"{overview.unit}. Each plot has its own scale.",
            f" {only_in_the_counts(left_out, 'label')}" if left_out else None,
        ),
        tag("div.multiples", (_label(overview, own, changed.get(own), panels) for own in plotted)),
    )


def _label(overview: Overview, label: Subject, change: Change | None, panels: Panels) -> Html:
    periods = overview.periods[-MOST_PERIODS:]
    shares, volumes = zip(*_points(overview, label, panels), strict=True)
    plots: Sequence[Content] = line(shares), bars(volumes), x_axis(periods, overview.unit, 3)
    return tag(
        "figure",
        tag("figcaption", (_arrow(change), " ") if change else None, tag("b", label_name(label))),
        tag("div.plot", plots),
    )


def _points(overview: Overview, label: Subject, panels: Panels) -> Iterator[tuple[Point, Point]]:
    for period in overview.periods[-MOST_PERIODS:]:
        name, counts = period_name(period, overview.unit), period.counts
        number, share = counts.subjects[label], counts.share(label)
        tip = f"{name}: {count(number, overview.noun)}, {percent(share)}"
        volume = Point(number, period.partial, tip, panels.link(counts, label, name))
        yield volume._replace(value=share and 100 * share), volume
