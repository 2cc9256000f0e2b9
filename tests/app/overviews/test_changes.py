from collections import Counter
from datetime import date

import numpy as np
import pytest
from scipy.stats import fisher_exact

from utterly.overviews.changes import changes_in, comparisons_of, fisher
from utterly.overviews.counts import Counts
from utterly.overviews.periods import Period


def changes(weeks, partial=()):
    periods = [
        Period(date.min, date.min, Counts(sum(own), 0, Counter(dict(enumerate(own)))), n in partial)
        for n, own in enumerate(np.asarray(weeks).tolist())
    ]
    return [
        (own.comparison.name, own.label, own.rose)
        for own in changes_in(list(comparisons_of(periods)))
    ]


@pytest.mark.parametrize(
    "table",
    [
        (0, 0, 0, 0),
        (0, 9, 4, 5),
        (7, 300, 1, 900),
        (50, 50, 50, 50),
        (5100, 10**5, 40_000, 8 * 10**5),
    ],
)
def test_fishers_test_is_scipys(table):
    tails = (fisher_exact([table[:2], table[2:]], side).pvalue for side in ("less", "greater"))
    assert fisher(*table) == pytest.approx(min(2 * min(tails), 1), rel=1e-6)


@pytest.mark.parametrize(("calls", "wobble"), [(2_000, 0), (100_000, 0.1)])
def test_with_no_real_change_few_pages_show_one(calls, wobble):
    """Uncorrected, most would: there are 40 labels, and a large centre's weeks wobble."""
    rng = np.random.default_rng(0)
    shares = np.exp(wobble * rng.normal(size=(100, 10, 40)))
    pages = rng.multinomial(calls, shares / shares.sum(axis=2, keepdims=True))
    assert sum(bool(changes(weeks)) for weeks in pages) <= 8


def test_a_jump_a_slope_and_a_new_label_are_found_but_not_more_of_everything():
    steady = [[400, 400, 5000, 0]] * 7
    assert changes([*steady, [800, 800, 10_000, 0]]) == []
    assert changes([*steady, [410, 400, 5000, 12]]) == [("latest", 3, True)]
    assert changes([*steady, [520, 280, 5000, 0]], partial=[7]) == []
    assert set(changes([*steady, [520, 280, 5000, 0]])) == {
        ("latest", 0, True),
        ("latest", 1, False),
    }
    slope = [[400 + 25 * week, 400 - 25 * week, 5000, 900, 900] for week in range(12)]
    assert {("halves", 0, True), ("halves", 1, False)} <= set(changes(slope))
