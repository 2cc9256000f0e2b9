import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from utterly_models.training import linear


@pytest.fixture(autouse=True)
def few_labels_are_many(monkeypatch):
    monkeypatch.setattr(linear, "_PASSES", 12)
    monkeypatch.setattr(linear, "_FEWEST_NEGATIVES", 16)
    monkeypatch.setattr(linear, "_INVERSE_PENALTIES", (10,))


def examples(labels, seed):
    """Each label shares half its words with the next, among words that mean nothing."""
    rng, truth = np.random.default_rng(seed), np.arange(labels).repeat(8)
    own = 4 * truth[:, None] + rng.integers(8, size=(len(truth), 3))
    words = np.hstack([own, rng.integers(4 * labels + 4, size=(len(truth), 6))])
    entries = np.ones(words.size), words.ravel(), np.arange(0, words.size + 1, 9)
    rows = sparse.csr_matrix(entries, (len(truth), 4 * labels + 4))
    rows.sum_duplicates()
    return normalize(rows), truth


def fitted(labels, **options):
    rows, truth = examples(labels, seed=0)
    targets = np.eye(labels, dtype=np.float32)[truth]
    return linear.fit_linear(rows, targets, lambda model: 0, balanced=True, **options)


def test_the_work_grows_as_the_data_does_and_shows_its_progress(monkeypatch):
    read, fit = [], LogisticRegression.fit

    def counted(self, rows, *rest):
        read.append(rows.shape[0])
        return fit(self, rows, *rest)

    monkeypatch.setattr(LogisticRegression, "fit", counted)
    fitted(25)
    few, shown = sum(read), []
    fitted(100, progress=lambda jobs: (shown.append(job) or job for job in jobs))
    assert sum(read) - few == 4 * few
    assert len(shown) == 100


def test_it_decides_as_a_fit_on_every_row_does(monkeypatch):
    rows, truth = examples(60, seed=1)
    quick = fitted(60)(rows).argmax(axis=1)
    monkeypatch.setattr(linear, "_PASSES", 60)
    exact = fitted(60)(rows).argmax(axis=1)
    assert (quick == exact).mean() > 0.96
    assert (quick == truth).mean() >= (exact == truth).mean() - 0.01 > 0.5
