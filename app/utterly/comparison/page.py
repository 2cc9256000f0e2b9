"""The page of `utterly compare`."""

import heapq
from collections.abc import Mapping, Sequence

from utterly.comparison.quotes import Quote, Quotes
from utterly.comparison.results import Change, Comparison, Labels, Level, LevelComparison, Verdict
from utterly.comparison.wording import interval, label_cells, label_headers, verdicts
from utterly.reports.markup import Content, Html, own_text, page, table, tag

_MOST_QUOTED = 50  # of each verdict
_TITLES: dict[Verdict, str] = {"worse": "Made worse", "better": "Made better", "changed": "Changed"}

_Quotes = Mapping[int, Quotes]  # by a record's number


def comparison_page(comparison: Comparison, quotes: _Quotes) -> str:
    summary = f"The old model is {comparison.old}, and the new one is {comparison.new}."
    gate = tag(
        "section",
        [tag("p", tag("span.chip.wrong", "fails"), own) for own in comparison.failures]
        or tag("span.chip.right", "passes"),
        None if comparison.failures else verdicts(comparison),
    )
    sections = (_section(level, own, quotes) for level, own in comparison.levels.items())
    return page("Model comparison", summary, gate, sections)


def _section(level: Level, found: LevelComparison, quotes: _Quotes) -> Html:
    figures = [
        tag("div", tag("b", f"{found.count:,}"), level),
        tag("div", tag("b", f"{found.agreement:.1f}%"), "have the same labels"),
    ]
    for name, f1 in (("macro-F1", found.macro_f1), ("micro-F1", found.micro_f1)):
        if f1:
            moved = f"{name}, from {f1.old:.1f} to {f1.new:.1f}", tag("div", interval(f1))
            figures.append(tag("div", tag("b", f"{f1.difference:+z.1f}"), moved))
    return tag(
        "section",
        tag("h2", level.capitalize()),
        tag("div.figures", figures),
        _labels(found) if found.changes else None,
        (
            _changes(title, [own for own in found.changes if own.verdict == verdict], quotes)
            for verdict, title in _TITLES.items()
        ),
    )


def _labels(found: LevelComparison) -> Content:
    changed = {name: own for name, own in found.labels.items() if own.gained or own.lost}
    headers = (tag("th.number", name, style="width:9%") for name in label_headers(found))
    rows = (
        tag(
            "tr",
            tag("td.name", own_text(name)),
            (tag("td.number", n) for n in label_cells(found, own)),
        )
        for name, own in changed.items()
    )
    counted = tag("small", f"{len(changed):,} of {len(found.labels):,}")
    return tag("h3", "Labels that changed ", counted), table(("Label", *headers), rows)


def _changes(title: str, changes: Sequence[Change], quotes: _Quotes) -> Content:
    if not changes:
        return None
    has_truth = any(own.true is not None for own in changes)
    headers = ("Old", "New", "True") if has_truth else ("Old", "New")
    quoted = ((own, quotes[own.number][own.turn]) for own in changes)
    most_moved = heapq.nlargest(_MOST_QUOTED, quoted, key=lambda pair: pair[1].swing)
    cut = f", of which these {_MOST_QUOTED} moved most" if len(changes) > _MOST_QUOTED else ""
    return (
        tag("h3", title, " ", tag("small", f"{len(changes):,}{cut}")),
        table(("Where", "Text", *headers), (_row(*own, headers) for own in most_moved)),
    )


def _row(change: Change, quote: Quote, headers: Sequence[str]) -> Html:
    chips = {
        "Old": _chips(change.old, change, quote.old),
        "New": _chips(change.new, change, quote.new),
        "True": None if change.true is None else _chips(change.true, change, {}),
    }
    text = quote.before and tag("div.faint", own_text(quote.before)), own_text(quote.text)
    return tag(
        "tr",
        tag("td.who", own_text(change.name)),
        tag("td.said", text, style="width:34%"),
        (tag("td.name", chips[own], style="width:18%", data_header=own) for own in headers),
    )


def _chips(labels: Labels, change: Change, scores: Mapping[str, float]) -> Content:
    """Right or wrong by the true labels. With none, what only one model gives is orange."""

    def colour(label: str) -> str:
        if change.true is None:
            return "c0" if label in change.old and label in change.new else "c1"
        return "right" if label in change.true else "wrong"

    return [
        tag(
            f"span.chip.{colour(label)}",
            own_text(label),
            tag("small", f"{scores[label]:.2f}") if label in scores else None,
        )
        for label in labels
    ] or tag("span.faint", "no label")
