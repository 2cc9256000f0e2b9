"""F1 at each level, overall and for each label, in points from 0 to 100. No torch."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from utterly_models.calls.labels import LEVELS, Labels, Level, labels_at
from utterly_runtime.arrays import Float32
from utterly_runtime.calls.heads import Head
from utterly_runtime.calls.records import Call, CallResult
from utterly_runtime.calls.settings import LabelSet


@dataclass(frozen=True)
class LabelScore:
    precision: float
    recall: float
    f1: float
    support: int  # how many rows have the label


@dataclass(frozen=True)
class LevelScore:
    count: int  # of labelled calls, or utterances
    macro_f1: float  # over the labels that the data has
    micro_f1: float
    labels: dict[str, LabelScore] = field(repr=False)  # those in the data, and those it was given


def evaluate(calls: Sequence[Call], results: Iterable[CallResult]) -> dict[Level, LevelScore]:
    """Scores the levels that the model was trained for and the calls have a label at."""
    given: dict[Level, list[tuple[str, ...]]] = {level: [] for level in LEVELS}
    for result in results:
        given["calls"] += [result.labels] if result.scores else []
        given["utterances"] += [u.labels for u in result.utterances if u.scores]
    return {
        level: score_level(truth, given[level])
        for level in LEVELS
        if given[level] and any(truth := labels_at(level, calls))
    }


def score_logits(truth: Sequence[Labels], labels: LabelSet, logits: Float32) -> LevelScore:
    """Decides as a bundle does, for a model that is not one."""
    count = len(labels.names)
    head = Head(labels, np.eye(count, dtype=np.float32), np.zeros(count, np.float32))
    return score_level(truth, head.predict(logits).labels())


def score_level(truth: Sequence[Labels], given: Sequence[tuple[str, ...]]) -> LevelScore:
    rows = [(set(t), set(g)) for t, g in zip(truth, given, strict=True) if t is not None]
    true = Counter(name for t, _ in rows for name in t)
    chosen = Counter(name for _, g in rows for name in g)
    right = Counter(name for t, g in rows for name in t & g)
    labels = {name: _score(right[name], chosen[name], true[name]) for name in sorted(true + chosen)}
    return LevelScore(
        count=len(rows),
        macro_f1=fmean(labels[name].f1 for name in true),
        micro_f1=_score(right.total(), chosen.total(), true.total()).f1,
        labels=labels,
    )


def _score(right: int, chosen: int, true: int) -> LabelScore:
    precision, recall = 100 * right / max(1, chosen), 100 * right / max(1, true)
    return LabelScore(precision, recall, 200 * right / (chosen + true), true)
