"""All that an overview says, whether as a page or as rows."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from utterly.overviews.changes import Change, Comparison, changes_in, comparisons_of
from utterly.overviews.counting import Counting
from utterly.overviews.counts import NO_LABEL, UNFAMILIAR, Counts
from utterly.overviews.dates import Order, order_of, settled
from utterly.overviews.periods import Period, Unit, periods_of, unit_for, usual_days
from utterly.reports.markup import count
from utterly_runtime.redaction.texts import redact_texts
from utterly_runtime.text.roles import UNKNOWN

MOST_PERIODS = 54  # that are plotted and compared

HEADER = ("split", "value", "first_day", "last_day", "partial", "label", "count", "total", "share")


@dataclass(frozen=True, repr=False)
class Overview:
    noun: str  # call or ticket
    whole: Counts
    days: tuple[date, date] | None  # the first and the last
    unit: Unit
    periods: Sequence[Period]  # none without dates
    comparisons: Sequence[Comparison]
    changes: Sequence[Change]
    splits: Mapping[str, Sequence[tuple[str | None, Counts]]]  # by column, the largest value first
    date_columns: Sequence[str]
    models: Sequence[str]  # the ids of the bundles that gave the labels
    notes: Sequence[str]  # what a reader of the counts must know

    def rows(self) -> Iterator[dict[str, Any]]:
        """A label's count overall, in each period and for each value of each split.

        In a period every label has a row. For a value, only the labels that it was given have.
        """
        every = [*self.whole.labels(), *[UNFAMILIAR] * bool(self.whole.judged)]
        groups: list[tuple[tuple[object, ...], Counts]] = [((None,) * 5, self.whole)]
        groups += [((None, None, p.first, p.last, p.partial), p.counts) for p in self.periods]
        for name, values in self.splits.items():
            groups += [((name, value, None, None, None), own) for value, own in values]
        for cells, own in groups:
            for label in every:
                if cells[0] is None or label in own.subjects:
                    counted = str(label), own.subjects[label], own.out_of(label), own.share(label)
                    yield dict(zip(HEADER, (*cells, *counted), strict=True))


def summarise(
    counted: Counting, order: Order | None, unit: Unit | None, masked: Collection[str]
) -> Overview:
    order = order or order_of(counted.days)
    parts = defaultdict(list)
    for day, counts in counted.days.items():
        parts[settled(day, order)].append(counts)
    undated = sum(own.total for own in parts.pop(None, ()))
    dated = {day: Counts.merged(own) for day, own in parts.items() if day}
    days = {day: dated[day] for day in usual_days(dated)}
    span = (min(days), max(days)) if days else None
    unit = unit or (unit_for(*span) if span else "week")
    periods = list(periods_of(days, unit)) if days else []
    comparisons = list(comparisons_of(periods[-MOST_PERIODS:]))

    noun, notes = str(counted.kind).removesuffix("s"), []
    if undated and dated:
        notes.append(f"With no readable date, and so in no {unit}: {count(undated, noun)}.")
    if strays := sum(own.total for day, own in dated.items() if day not in days):
        notes.append(f"Dated far from all the rest, and so in no {unit}: {count(strays, noun)}.")
    if counted.lacks_zones:
        notes.append("Times with no zone, such as a workbook's, were not moved by --timezone.")
    if len(models := [own for own in counted.models if own]) > 1:
        notes.append(f"{len(models)} models made these results, which may itself cause a change.")
    whole = Counts.merged(counted.days.values())
    if counted.of_utterances:
        notes.append("A call counts under each label that any of its utterances has.")
    elif whole.labels() == [NO_LABEL]:
        notes.append("No call has a label of its own. --level utterances counts its utterances'.")
    return Overview(
        noun,
        whole,
        span,
        unit,
        periods,
        comparisons,
        changes_in(comparisons),
        {name: _shown_values(values, masked) for name, values in counted.splits.items()},
        list(dict.fromkeys(counted.date_columns.values())),
        models,
        notes,
    )


def _shown_values(
    values: Mapping[str | None, Counts], masked: Collection[str]
) -> list[tuple[str | None, Counts]]:
    """The largest first. Those that look the same once they are masked count as one."""
    alike = defaultdict(list)
    for value, counts in values.items():
        alike[value and redact_texts([UNKNOWN], [value], masked)[0]].append(counts)
    shown = ((value, Counts.merged(own) if own[1:] else own[0]) for value, own in alike.items())
    return sorted(shown, key=lambda one: (-one[1].total, one[0] or ""))
