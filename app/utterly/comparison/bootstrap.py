"""Confidence intervals for a difference in F1, by the paired bootstrap.

Both models are scored on the same resamples. A whole call is drawn, never an utterance alone, since
the mistakes in one call go together. Resampling knows only the disagreements that it has seen,
so two models that agree on 30 records would be surely equal. Each model therefore also loses one
right label in a resample, on average, as in Bonett and Price's interval for paired proportions.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from utterly.comparison.results import Labels

RESAMPLES = 2_000
FEWEST_RECORDS = 30  # with fewer, an interval would be much too narrow

Row = tuple[Labels, Labels, Labels]  # the true labels, the old model's and the new one's
Interval = tuple[float, float]


def f1_intervals(records: Iterable[Sequence[Row]]) -> tuple[Interval, Interval] | None:
    """Of macro-F1 and of micro-F1, at 95%. The same records always give the same intervals."""
    # Equal records are drawn as one, with a weight, so a million tickets cost as little as a few.
    kinds = Counter(tuple(rows) for rows in records)
    if (total := kinds.total()) < FEWEST_RECORDS:
        return None
    columns: dict[str, int] = {}
    tallies = Counter(
        (kind, columns.setdefault(label, len(columns)), tally)
        for kind, rows in enumerate(kinds)
        for true, old, new in rows
        for tally, labels in enumerate((true, old, new, {*true} & {*old}, {*true} & {*new}))
        for label in labels
    )
    (kind, column, tally), times = np.array(list(tallies)).T, np.array(list(tallies.values()))
    cells, shares = tally * len(columns) + column, np.array(list(kinds.values())) / total
    random, differences = np.random.default_rng(0), list[tuple[float, float]]()
    while len(differences) < RESAMPLES:
        weights = random.multinomial(total, shares)[kind] * times
        sums = np.bincount(cells, weights, 5 * len(columns)).reshape(5, -1)
        true, given, right = sums[0], sums[1:3], sums[3:]  # [labels], then [2, labels]
        lost = random.poisson(right / np.maximum(right.sum(axis=1, keepdims=True), 1))
        right = np.maximum(right - lost, 0)
        if (present := true > 0).any():
            macro = (200 * right[:, present] / (given + true)[:, present]).mean(axis=1)
            micro = 200 * right.sum(axis=1) / (given + true).sum(axis=1)
            differences.append((macro[1] - macro[0], micro[1] - micro[0]))
    low, high = np.quantile(differences, [0.025, 0.975], axis=0).tolist()
    return (low[0], high[0]), (low[1], high[1])
