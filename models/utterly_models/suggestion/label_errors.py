"""Finds labels that are likely to be wrong.

A model may have learnt its own training data's mistakes. So a head on the teacher's embeddings
also judges each label, having seen only the other records (as in Northcutt, Jiang and Chuang 2021).
"""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import special
from sklearn.preprocessing import normalize

from utterly_models.calls.labels import Task
from utterly_models.teachers.cache import Embeddings
from utterly_models.teachers.logistic import Rows, fit_logistic
from utterly_runtime.arrays import Float32

_FOLDS = 5
_PENALTY = 0.1
_MOST_JUDGED = 10_000  # records; of more, half are those that the model doubts most


class Labelled(NamedTuple):
    text: str
    labels: tuple[str, ...]
    scores: Mapping[str, float]  # the model's


class Suspect(NamedTuple):
    position: int
    doubt: float  # from -1 to 1, and above 0 where another label is likelier than the given one
    likelier: tuple[str, ...]


def rank_labels(
    records: Sequence[Labelled], task: Task, embeddings: Embeddings, seed: int
) -> list[Suspect]:
    """The most doubtful first. `task` is the model's, and the records may have other labels too."""
    if not records:
        return []
    known = len(task.names)
    names = dict.fromkeys([*task.names, *(name for own in records for name in own.labels)])
    one_each = all(len(own.labels) == 1 for own in records)
    task = Task(tuple(names), task.multi_class and one_each)
    targets = task.targets([own.labels for own in records])
    scores = np.array([[own.scores.get(name, 0) for name in names] for own in records], np.float32)
    rng = np.random.default_rng(seed)
    first, rest = np.split(np.argsort(-_doubts(scores, targets, task)), [_MOST_JUDGED // 2])
    judged = rng.permutation([*first, *rng.permutation(rest)[: _MOST_JUDGED // 2]])
    targets, scores = targets[judged], scores[judged]
    if len(judged) >= _FOLDS:
        held = _held_out(embeddings([records[at].text for at in judged], "records"), targets, task)
        is_new = targets[:, known:].any(axis=1, keepdims=True)  # the model could not have said it
        scores = np.where(is_new, held, (scores + held) / 2)
    doubts, chosen = _doubts(scores, targets, task), task.decide(scores)
    return [
        Suspect(int(judged[at]), float(doubts[at]), tuple(compress(names, chosen[at])))
        for at in np.argsort(-doubts, kind="stable")
    ]


def _held_out(vectors: Float32, targets: Float32, task: Task) -> Float32:
    rows = Rows(normalize(vectors - vectors.mean(axis=0)), targets, np.ones(len(targets), "f4"))
    folds = np.argsort(np.argsort(targets.argmax(axis=1), kind="stable")) % _FOLDS  # stratified
    logits = np.empty_like(targets)
    for fold in range(_FOLDS):
        head = fit_logistic(rows.take(folds != fold), task.multi_class, _PENALTY)
        logits[folds == fold] = head(rows.features[folds == fold])
    scores: Float32 = special.softmax(logits, 1) if task.multi_class else special.expit(logits)
    return scores


def _doubts(scores: Float32, targets: Float32, task: Task) -> Float32:
    if task.multi_class:
        margins: Float32 = (scores * (1 - targets)).max(axis=1) - (scores * targets).sum(axis=1)
        return margins
    worst: Float32 = 2 * np.abs(scores - targets).max(axis=1) - 1
    return worst
