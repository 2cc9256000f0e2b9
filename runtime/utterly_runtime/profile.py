"""What a model's results looked like on its validation data, in counts and with no text.

Each measure is a few buckets, and each bucket counts records: those with a label, those whose score
or length is at most some value, or those that are unfamiliar. Later records are counted in the same
buckets, so drift is always a difference between two shares.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from utterly_runtime.arrays import offsets_of
from utterly_runtime.bundle import Bundle
from utterly_runtime.calls.scores import CallPredictions, Columns
from utterly_runtime.calls.settings import CallSettings, LabelSet
from utterly_runtime.tickets.records import TicketResult
from utterly_runtime.tickets.settings import TicketSettings

PROFILE = "profile.json"

Measure = Literal["label", "utterance_label", "score", "length", "unfamiliar"]
# A row for each record: [n, labels] of bool for the labels of either level, and otherwise [n].
Observations = dict[Measure, NDArray[Any]]

CURVE_SCORES = (0.0, 0.01, 0.02, 0.05, *(tenth / 10 for tenth in range(1, 10)), 0.95, 0.99, 1.0)


@dataclass(frozen=True)
class Bucket:
    name: str
    count: int
    columns: tuple[int, ...] = ()  # of labels: a record with any of them counts
    at_most: float | None = None  # of scores and lengths


@dataclass(frozen=True)
class Curve:
    """How many records a label would have had at other thresholds than training's."""

    threshold: float
    count: int
    counts: tuple[int, ...]  # at each of CURVE_SCORES

    def gain(self, threshold: float) -> float:
        points = dict(zip(CURVE_SCORES, self.counts, strict=True)) | {self.threshold: self.count}
        scores, counts = zip(*sorted(points.items()), strict=True)
        return float(np.interp(threshold, scores, counts)) - self.count


@dataclass(frozen=True)
class Profile:
    records: int
    buckets: dict[Measure, tuple[Bucket, ...]]
    curves: dict[Measure, tuple[Curve, ...]] = field(default_factory=dict)  # for calls

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Self | None:
        """With the names and thresholds that the labels have now, as they may have been edited."""
        if PROFILE not in bundle:
            return None
        profile = msgspec.json.decode(bundle.read(PROFILE), type=cls)
        levels = labels_of(bundle).items()
        now = {measure: tuple(profile._as_now(measure, labels)) for measure, labels in levels}
        return cls(profile.records, profile.buckets | now)

    def to_bytes(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"

    def shares(self, measure: Measure) -> NDArray[np.float64]:
        return np.array([bucket.count / self.records for bucket in self.buckets[measure]])

    def count(self, observed: Observations) -> dict[Measure, NDArray[np.int64]]:
        """The records in each bucket, for the measures that both have."""
        return {
            measure: self._inside(measure, values).sum(axis=0, dtype=np.int64)
            for measure, values in observed.items()
            if measure in self.buckets
        }

    def _inside(self, measure: Measure, values: NDArray[Any]) -> NDArray[Any]:
        """[n, buckets]"""
        if measure == "unfamiliar":
            return values[:, None]
        if measure in ("score", "length"):
            return values[:, None] <= np.array([own.at_most for own in self.buckets[measure]])
        columns, starts = self._grouping[measure]
        return np.logical_or.reduceat(values[:, columns], starts, axis=1)

    @cached_property
    def _grouping(self) -> dict[Measure, tuple[NDArray[Any], NDArray[Any]]]:
        return {
            measure: (
                np.array([column for bucket in buckets for column in bucket.columns]),
                offsets_of(len(bucket.columns) for bucket in buckets)[:-1],
            )
            for measure, buckets in self.buckets.items()
        }

    def _as_now(self, measure: Measure, labels: LabelSet) -> Iterator[Bucket]:
        gains = [0.0] * len(labels.names)
        if curves := self.curves.get(measure):
            gains = list(map(Curve.gain, curves, labels.thresholds or gains))
        for bucket in self.buckets[measure]:
            first, *others = bucket.columns
            count = round(bucket.count + sum(gains[column] for column in bucket.columns))
            name = bucket.name if others else labels.names[first]
            yield Bucket(name, min(max(count, 0), self.records), bucket.columns)


def labels_of(bundle: Bundle) -> dict[Measure, LabelSet]:
    """Those of each level that the model was trained for. A ticket's label is its first topic."""
    if bundle.kind == "tickets":
        return {"label": LabelSet(bundle.settings("tickets", TicketSettings).topics, None)}
    settings = bundle.settings("calls", CallSettings)
    levels: Mapping[Measure, LabelSet | None] = {
        "label": settings.call_labels,
        "utterance_label": settings.utterance_labels,
    }
    return {measure: labels for measure, labels in levels.items() if labels}


def observe_calls(calls: Sequence[CallPredictions]) -> Observations:
    """A call has an utterance label if any of its utterances has. Its score is its best label's."""
    observed: Observations = {"length": np.array([call.tokens for call in calls])}
    if calls[0].utterances.columns:
        starts = offsets_of(len(call.utterances.chosen) for call in calls)[:-1]
        chosen = np.concatenate([call.utterances.chosen for call in calls])
        observed["utterance_label"] = np.logical_or.reduceat(chosen, starts)
    if calls[0].call.columns:
        observed["label"] = np.concatenate([call.call.chosen for call in calls])
        observed["score"] = np.concatenate([call.call.scores for call in calls]).max(axis=1)
    if calls[0].unfamiliar is not None:
        observed["unfamiliar"] = np.array([call.unfamiliar for call in calls])
    return observed


def observe_tickets(
    results: Sequence[TicketResult], words: Sequence[int], topics: Columns
) -> Observations:
    firsts = [result.topics[0] for result in results]
    observed: Observations = {
        "label": np.array([topics[own.label] for own in firsts])[:, None] == np.arange(len(topics)),
        "score": np.array([own.score for own in firsts]),
        "length": np.array(words),
    }
    if results[0].unfamiliar is not None:
        observed["unfamiliar"] = np.array([result.unfamiliar for result in results])
    return observed
