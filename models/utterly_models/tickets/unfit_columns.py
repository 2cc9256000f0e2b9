"""Columns that training leaves out unless the user names them."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from utterly_runtime.text.personal import has_a_detail, is_personal_column

_VALUES_TO_JUDGE_BY = 200
_FEWEST_TO_JUDGE_BY = 30
_ERRORS_LEFT = 0.2  # of those of guessing the commonest label: some tickets change hands


def looks_personal(name: str, values: Sequence[str]) -> bool:
    """By its values, or by its name where they are more than a yes or a no."""
    distinct = list(dict.fromkeys(filter(None, values)))[:_VALUES_TO_JUDGE_BY]
    named = len(distinct) > 2 and is_personal_column(name)
    return named or 2 * sum(map(has_a_detail, distinct)) > len(distinct)


def gives_label_away(values: Sequence[str], labels: Sequence[str | None]) -> bool:
    """Whether its other rows nearly always tell a row's label, as an owner or a queue does.

    Such a column is filled in after routing, so a new ticket has nothing in it.
    """
    by_value: defaultdict[str, Counter[str]] = defaultdict(Counter)
    overall: Counter[str] = Counter()
    for value, label in zip(values, labels, strict=True):
        if value and label is not None:
            by_value[value][label.casefold()] += 1
            overall[label.casefold()] += 1
    if overall.total() < _FEWEST_TO_JUDGE_BY:
        return False
    told = sum(most for own in by_value.values() if (most := max(own.values())) > 1)
    return overall.total() - told < _ERRORS_LEFT * (overall.total() - max(overall.values()))
