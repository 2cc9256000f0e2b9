"""A front model's results, counted in its profile's buckets, as series on the Prometheus port.

The profile is exported beside the counts, so one rule fits every model. No label comes from a
request, and a model that has answered nothing has no series.
"""

import time
from typing import Any

import numpy as np
import triton_python_backend_utils as backend

from utterly_runtime.bundle import Bundle
from utterly_runtime.calls.scores import CallPredictions, Columns
from utterly_runtime.profile import Profile, labels_of, observe_calls, observe_tickets
from utterly_runtime.tickets.records import TicketResult

_SECONDS_BETWEEN_UPDATES = 1.0  # each update of a series is a round trip to the server
# Counting takes a few dozen array operations, so results wait until there are enough of them.
_MOST_WAITING, _MOST_WAITING_SCORES = 256, 2**18


class DriftSeries:
    def __init__(self, labels: dict[str, str], bundle: Bundle) -> None:
        self._labels = labels
        self._profile = Profile.from_bundle(bundle) or Profile(0, {})
        self._topics = Columns(labels_of(bundle)["label"].names if bundle.kind == "tickets" else ())
        self._calls: list[CallPredictions] = []
        self._tickets: list[TicketResult] = []
        self._words: list[int] = []
        self._scores = 0
        # The records, and then those of every bucket in the profile's order.
        self._unsent = np.zeros(1 + sum(map(len, self._profile.buckets.values())), np.int64)
        self._due = 0.0
        self._families: list[Any] = []  # a series must not outlive its family
        self._counters: list[Any] = []
        self._gauges: list[Any] = []

    def add_call(self, predicted: CallPredictions) -> None:
        self._calls.append(predicted)
        self._scores += predicted.utterances.scores.size

    def add_ticket(self, result: TicketResult, words: int) -> None:
        self._tickets.append(result)
        self._words.append(words)

    def flush(self) -> None:
        """What comes within a second of an update goes out with a later batch."""
        waiting, now = len(self._calls) + len(self._tickets), time.monotonic()
        is_due = now >= self._due
        if waiting and (is_due or waiting >= _MOST_WAITING or self._scores >= _MOST_WAITING_SCORES):
            self._count(waiting)
        if is_due and self._unsent[0]:
            self._due = now + _SECONDS_BETWEEN_UPDATES
            self._send()

    def close(self) -> None:
        """Left to the interpreter's exit, the series crash the process (server#8662)."""
        self._counters.clear()
        self._gauges.clear()
        self._families.clear()

    def _count(self, records: int) -> None:
        if self._calls:
            observed = observe_calls(self._calls)
        else:
            observed = observe_tickets(self._tickets, self._words, self._topics)
        counts = self._profile.count(observed)
        self._unsent += np.concatenate([[records], *map(counts.__getitem__, self._profile.buckets)])
        self._calls, self._tickets, self._words, self._scores = [], [], [], 0

    def _send(self) -> None:
        if not self._counters:
            self._make_series()
        for counter, count in zip(self._counters, self._unsent.tolist(), strict=True):
            if count:
                counter.increment(count)
        self._unsent[:] = 0

    def _make_series(self) -> None:
        profile = self._profile
        records = self._family("utterly_results_total", "Calls or tickets answered", "COUNTER")
        counts = self._family("utterly_bucket_results_total", "Results in a bucket", "COUNTER")
        size = self._family("utterly_profile_records", "Records in the profile, if any", "GAUGE")
        shares = self._family("utterly_profile_share", "A bucket's share of the profile", "GAUGE")
        self._counters.append(records.Metric(labels=self._labels))
        self._gauge(size, self._labels, profile.records)
        for measure, buckets in profile.buckets.items():
            for bucket, share in zip(buckets, profile.shares(measure).tolist(), strict=True):
                labels = {**self._labels, "measure": measure, "bucket": bucket.name}
                self._counters.append(counts.Metric(labels=labels))
                self._gauge(shares, labels, share)

    def _family(self, name: str, description: str, kind: str) -> Any:
        family = backend.MetricFamily(name, description, getattr(backend.MetricFamily, kind))
        self._families.append(family)
        return family

    def _gauge(self, family: Any, labels: dict[str, str], value: float) -> None:
        self._gauges.append(family.Metric(labels=labels))
        self._gauges[-1].set(value)
