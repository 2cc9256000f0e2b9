"""Makes a bundle's profile from its own results, so the records need no true labels."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterly_runtime.arrays import Bool, Float32
from utterly_runtime.calls.model import CallModel
from utterly_runtime.calls.scores import Columns
from utterly_runtime.calls.settings import LabelSet
from utterly_runtime.errors import InputError
from utterly_runtime.profile import (
    CURVE_SCORES,
    Bucket,
    Curve,
    Measure,
    Observations,
    Profile,
    labels_of,
    observe_calls,
    observe_tickets,
)
from utterly_runtime.tickets.model import TicketModel

# The commonest labels of a level get a bucket each, and the rest share a few. That bounds the
# server's series, and a rare label that surges still lifts its group.
NAMED_LABELS, GROUPS = 40, 8

# Not the scores' own quantiles, which may all lie above 0.999, where only precisions differ.
_SCORES = (*(tenth / 10 for tenth in range(1, 10)), 0.95, 0.99)
_RECORDS_AT_ONCE = 256

_Reaching = dict[Measure, NDArray[np.int64]]  # [labels, CURVE_SCORES]: the records that score so


def profile_of(
    model: CallModel | TicketModel, records: Iterable[Any], *, held_out: bool = True
) -> Profile:
    """A model is too sure of records that it was trained on, so their scores are left out."""
    levels = labels_of(model.bundle)
    parts: list[Observations] = []
    reaching: _Reaching = {}
    for observed, reached in _observed(model, iter(records), levels):
        parts.append(observed)
        reaching = {level: own + reaching.get(level, 0) for level, own in reached.items()}
    if not parts:
        raise InputError("there are no records to make a profile of")
    observed = {measure: np.concatenate([own[measure] for own in parts]) for measure in parts[0]}

    buckets = {level: _of_labels(labels, observed[level]) for level, labels in levels.items()}
    if held_out and "score" in observed:
        buckets["score"] = _of_limits(_SCORES)
    if observed["length"].any():  # a ticket model may read no text
        deciles = np.quantile(observed["length"], np.arange(1, 10) / 10, method="lower")
        buckets["length"] = _of_limits(np.unique(deciles).tolist())
    if "unfamiliar" in observed:
        buckets["unfamiliar"] = (Bucket("true", 0),)
    empty = Profile(len(observed["length"]), buckets)
    counts = empty.count(observed)
    counted = {
        measure: tuple(replace(b, count=int(n)) for b, n in zip(own, counts[measure], strict=True))
        for measure, own in buckets.items()
    }
    curves = {level: _curves(levels[level], observed[level], reaching[level]) for level in reaching}
    return Profile(empty.records, counted, curves)


def _observed(
    model: CallModel | TicketModel, records: Iterator[Any], levels: dict[Measure, LabelSet]
) -> Iterator[tuple[Observations, _Reaching]]:
    while chunk := list(islice(records, _RECORDS_AT_ONCE)):
        if isinstance(model, TicketModel):
            tickets = model.prepare(chunk)
            words, topics = [len(own.words) for own in tickets], Columns(model.settings.topics)
            yield observe_tickets(model.answer(tickets), words, topics), {}
        else:
            calls = list(model.predict(model.tokenizer.encode(call.utterances for call in chunk)))
            reaching: _Reaching = {}
            for level, labels in levels.items():
                predicted = (own.call if level == "label" else own.utterances for own in calls)
                best = np.array([_best_scores(own.scores, labels) for own in predicted])
                reaching[level] = (best[:, :, None] >= np.array(CURVE_SCORES)).sum(axis=0)
            yield observe_calls(calls), reaching


def _best_scores(scores: Float32, labels: LabelSet) -> Float32:
    """[rows, labels] -> [labels]. No threshold gives a label that is never a softmax's first."""
    if labels.multi_class:
        scores = np.where(scores == scores.max(axis=1, keepdims=True), scores, -1)
    best: Float32 = scores.max(axis=0)
    return best


def _curves(labels: LabelSet, chosen: Bool, reaching: NDArray[np.int64]) -> tuple[Curve, ...]:
    thresholds = labels.thresholds or [0.0] * len(labels.names)
    return tuple(map(Curve, thresholds, chosen.sum(axis=0).tolist(), map(tuple, reaching.tolist())))


def _of_labels(labels: LabelSet, chosen: Bool) -> tuple[Bucket, ...]:
    commonest = np.argsort(-chosen.sum(axis=0), kind="stable").tolist()
    named = len(commonest) if len(commonest) <= NAMED_LABELS + GROUPS else NAMED_LABELS
    buckets = [Bucket(labels.names[column], 0, (column,)) for column in commonest[:named]]
    for group in range(GROUPS if commonest[named:] else 0):
        buckets.append(
            Bucket(f"(others {group + 1})", 0, tuple(commonest[named + group :: GROUPS]))
        )
    return tuple(buckets)


def _of_limits(limits: Iterable[float]) -> tuple[Bucket, ...]:
    return tuple(Bucket(str(limit), 0, at_most=limit) for limit in limits)
