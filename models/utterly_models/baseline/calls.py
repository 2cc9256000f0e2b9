"""The baseline for calls. An utterance's row has its neighbours' words too."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from utterly_models.baseline.tf_idf import tf_idf
from utterly_models.calls.evaluation import LevelScore, score_logits
from utterly_models.calls.labels import Level, Task, check_shared_labels, labels_at
from utterly_models.calls.thresholds import label_set
from utterly_models.training.linear import Linear, Sparse, fit_linear
from utterly_runtime.calls.records import Call
from utterly_runtime.errors import InputError
from utterly_runtime.text.roles import role_name


def score_baseline(
    level: Level, train: Sequence[Call], valid: Sequence[Call], test: Sequence[Call]
) -> LevelScore:
    """Fits on `train`, chooses the penalty and the thresholds on `valid`, and scores on `test`."""
    task = Task.of(level, train)
    if not task.names:
        raise InputError(f"the baseline's training data has no labels on its {level}")
    check_shared_labels(level, task, valid)
    rows, held_rows, test_rows = _features(level, (train, valid, test))
    targets, held = (task.targets(labels_at(level, calls)) for calls in (train, valid))

    def score(model: Linear, calls: Sequence[Call], features: Sparse) -> LevelScore:
        labels = label_set(task, model(held_rows), held)
        return score_logits(labels_at(level, calls), labels, model(features))

    labelled = ~np.isnan(targets).any(axis=1)
    best = fit_linear(
        rows[labelled],
        targets[labelled],
        lambda model: score(model, valid, held_rows).macro_f1,
        balanced=level == "calls",
    )
    return score(best, test, test_rows)


def _features(level: Level, splits: Sequence[Sequence[Call]]) -> list[Sparse]:
    if level == "calls":
        return tf_idf(*([" ".join(u.text for u in c.utterances) for c in s] for s in splits))
    texts = (
        [f"_{role_name(u.speaker)} {u.text}" for call in calls for u in call.utterances]
        for calls in splits
    )
    return list(map(_with_neighbours, tf_idf(*texts), splits))


def _with_neighbours(rows: Sparse, calls: Sequence[Call]) -> Sparse:
    owners = np.repeat(np.arange(len(calls)), [len(call.utterances) for call in calls])
    first = np.flatnonzero(np.diff(owners) == 0)  # of each two in a row in one call
    to_next = sparse.csr_matrix((np.ones(len(first)), (first, first + 1)), (len(owners),) * 2)
    return sparse.hstack([rows, to_next @ rows, to_next.T @ rows], "csr")
