"""What a model took for what, and where it was most sure and wrong."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from utterly.reports.markup import Content, Html, excerpt, own_text, table, tag

_MOST_IN_THE_MATRIX = 32
_WORST = 20

_Pair = tuple[str | None, str | None]  # the true label and the one given; None is no label


@dataclass(frozen=True, slots=True)
class Case:
    """One labelled call, utterance or ticket."""

    name: str
    text: str
    truth: Collection[str]
    given: Collection[str]
    scores: Mapping[str, float]
    before: str = ""  # what was said just before an utterance

    @property
    def missed(self) -> list[str]:
        return [label for label in self.truth if label not in self.given]

    @property
    def false(self) -> list[str]:
        return [label for label in self.given if label not in self.truth]

    @property
    def wrongness(self) -> float:
        """How far from the truth its wrong scores are, together."""
        missed = (1 - self.scores.get(label, 0.0) for label in self.missed)
        return sum(missed) + sum(self.scores[label] for label in self.false)

    def pairs(self) -> Iterator[_Pair]:
        yield from ((label, label) for label in self.truth if label in self.given)
        missed: Sequence[str | None] = self.missed
        false: Sequence[str | None] = self.false
        if missed or false:
            yield from ((true, given) for true in missed or [None] for given in false or [None])


def confusions(cases: Sequence[Case]) -> Content:
    counts = Counter(pair for case in cases for pair in case.pairs())
    wrong: Counter[str | None] = Counter()
    totals: Counter[str | None] = Counter()
    for (true, given), number in counts.items():
        totals[true] += number
        wrong.update(dict.fromkeys((true, given), number * (true != given)))
    names = [name for name, _ in wrong.most_common() if name is not None]
    shown = sorted(names[:_MOST_IN_THE_MATRIX])
    rows = [*shown, *[None] * (None in totals)]
    columns = [*shown, *[None] * any(given is None for _, given in counts)]
    cut = f" These are the {len(shown)} labels with most mistakes." if names[len(shown) :] else ""
    return (
        tag("h3", "Confusions"),
        tag("p.faint", f"A row is the true label, and a column is the label given.{cut}"),
        tag(
            "div.matrix",
            table(
                (tag("th"), *(tag("th", _label(name)) for name in columns)),
                (
                    tag(
                        "tr",
                        tag("th", _label(true)),
                        (_cell(true, given, counts, totals) for given in columns),
                    )
                    for true in rows
                ),
            ),
        ),
    )


def _label(name: str | None) -> Html:
    return own_text(tag("i", "no label") if name is None else name)


def _cell(
    true: str | None, given: str | None, counts: Counter[_Pair], totals: Counter[str | None]
) -> Html:
    if not (number := counts[true, given]):
        return tag("td")
    return tag(
        "td.right" if true == given else "td.wrong",
        number,
        style=f"--share:{0.1 + 0.5 * number / totals[true]:.2f}",
        title=f"{true or 'no label'} \u2192 {given or 'no label'}",
    )


def worst_mistakes(cases: Sequence[Case]) -> Content:
    mistakes = [case for case in cases if case.missed or case.false]
    worst = heapq.nlargest(_WORST, mistakes, key=lambda case: case.wrongness)
    rows = (
        tag(
            "tr",
            tag("td.who", own_text(case.name)),
            tag(
                "td.said",
                case.before and tag("div.faint", own_text(excerpt(case.before))),
                own_text(excerpt(case.text)),
            ),
            tag("td.name", _chips(case.truth, case.given, case.scores), data_header="True"),
            tag("td.name", _chips(case.given, case.truth, case.scores), data_header="Given"),
        )
        for case in worst
    )
    summary = f"{len(mistakes):,} of {len(cases):,} have a mistake."
    if not worst:
        return tag("h3", "Worst mistakes"), tag("p.faint", summary)
    return (
        tag("h3", "Worst mistakes"),
        tag("p.faint", f"{summary} Here the model was most sure, so check their labels too."),
        tag("div.mistakes", table(("Where", "Text", "True", "Given"), rows)),
    )


def _chips(
    labels: Collection[str], others: Collection[str], scores: Mapping[str, float]
) -> Content:
    chips = [
        tag(
            "span.chip.right" if label in others else "span.chip.wrong",
            own_text(label),
            tag("small", f"{scores[label]:.2f}") if label in scores else None,
        )
        for label in labels
    ]
    return chips or tag("span.faint", "no label")
