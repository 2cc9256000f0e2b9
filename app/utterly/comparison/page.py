"""The page of `utterly compare`."""

import heapq
from collections.abc import Mapping, Sequence
from typing import Any

from utterly.comparison.results import Change, Comparison, Labels, Level, LevelComparison, Verdict
from utterly.comparison.wording import interval, label_cells, label_headers, verdicts
from utterly.reports.markup import Content, Html, own_text, page, table, tag
from utterly_runtime.redaction.results import without_cards

_MOST_QUOTED = 50  # of each verdict
_LONGEST_EXCERPT = 400
_TITLES: dict[Verdict, str] = {"worse": "Made worse", "better": "Made better", "changed": "Changed"}

_Results = Mapping[int, tuple[Any, Any]]  # the old model's and the new one's, by record


def comparison_page(comparison: Comparison, results: _Results) -> str:
    summary = f"The old model is {comparison.old}, and the new one is {comparison.new}."
    gate = tag(
        "section",
        [tag("p", tag("span.chip.wrong", "fails"), own) for own in comparison.failures]
        or tag("span.chip.right", "passes"),
        None if comparison.failures else verdicts(comparison),
    )
    sections = (_section(level, own, results) for level, own in comparison.levels.items())
    return page("Model comparison", summary, gate, sections)


def _section(level: Level, found: LevelComparison, results: _Results) -> Html:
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
            _changes(title, [own for own in found.changes if own.verdict == verdict], results)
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


def _changes(title: str, changes: Sequence[Change], results: _Results) -> Content:
    if not changes:
        return None

    def swing(change: Change) -> float:
        old, new = (_scores(own, change) for own in results[change.number])
        labels = {*change.old} ^ {*change.new}
        return max(abs(old.get(label, 0.0) - new.get(label, 0.0)) for label in labels)

    has_truth = any(own.true is not None for own in changes)
    rows = []
    for change in heapq.nlargest(_MOST_QUOTED, changes, key=swing):
        old, new = results[change.number]
        cells = [_chips(change.old, change, _scores(old, change))]
        cells.append(_chips(change.new, change, _scores(new, change)))
        if has_truth:
            cells.append(None if change.true is None else _chips(change.true, change, {}))
        text = tag("td.said", _quoted(new, change.turn), style="width:34%")
        chips = (tag("td.name", own, style="width:18%") for own in cells)
        rows.append(tag("tr", tag("td.who", own_text(change.name)), text, chips))
    cut = f", of which these {_MOST_QUOTED} moved most" * (len(changes) > _MOST_QUOTED)
    return (
        tag("h3", title, " ", tag("small", f"{len(changes):,}{cut}")),
        table(("Where", "Text", "Old", "New", *["True"] * has_truth), rows),
    )


def _scores(result: Any, change: Change) -> Mapping[str, float]:
    if hasattr(result, "topics"):
        return {topic.label: topic.score for topic in result.topics}
    scores: Mapping[str, float] = (
        result.utterances[change.turn - 1] if change.turn else result
    ).scores
    return scores


def _quoted(result: Any, turn: int | None) -> Content:
    (masked,) = without_cards([result])  # the whole call, as a number may span utterances
    if hasattr(masked, "topics"):
        return _excerpt(masked.text)
    if turn is None:
        return _excerpt(" / ".join(said.text for said in masked.utterances))
    *before, said = (f"{own.speaker}: {own.text}" for own in masked.utterances[:turn][-2:])
    return [tag("div.faint", _excerpt(own)) for own in before], _excerpt(said)


def _excerpt(text: str) -> Html:
    return own_text(text[:_LONGEST_EXCERPT], "\u2026" * (len(text) > _LONGEST_EXCERPT))


def _chips(labels: Labels, change: Change, scores: Mapping[str, float]) -> Content:
    """Green or red by the true labels. With none, what only one model gives is orange."""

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
