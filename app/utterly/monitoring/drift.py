"""Compares a batch of results with the profile of the model that made them."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any, get_args

import numpy as np

from utterly.fetching import AnyPath, open_bundle
from utterly.monitoring.shifts import TOLERANCE, Drift, Shift
from utterly.reading import Files, paths_in
from utterly.result_files.reading import ResultBatch, read_results
from utterly.result_files.records import StoredResult, Wanted
from utterly.starters import starter
from utterly_runtime.arrays import Bool
from utterly_runtime.bundle import Bundle, Kind
from utterly_runtime.calls.model import CallModel
from utterly_runtime.calls.scores import Columns
from utterly_runtime.errors import BundleError, InputError
from utterly_runtime.profile import Measure, Observations, Profile, labels_of
from utterly_runtime.text.cleaning import words_of
from utterly_runtime.tickets.model import TicketModel
from utterly_runtime.tickets.settings import TicketSettings


def drift(
    model: CallModel | TicketModel | AnyPath | None,
    results: Files,
    *,
    tolerance: float = TOLERANCE,
    encoding: str | None = None,
) -> Drift:
    """`results` are files that `analyze` or `route` wrote with this model, bundle or starter.

    `tolerance` is the points by which a share may move, beyond sampling noise.
    """
    if not (isinstance(tolerance, int | float) and 0 <= tolerance < 100):
        raise InputError("--tolerance is in points: give a number from 0 to below 100")
    bundles = [
        own.bundle if isinstance(own, CallModel | TicketModel) else open_bundle(own)
        for own in (map(starter, get_args(Kind)) if model is None else [model])
    ]
    names = {name for own in bundles for level in labels_of(own).values() for name in level.names}
    wanted = Wanted(score=True, utterance_labels=True, utterances=False)
    batches = read_results(paths_in(results), wanted, labels=names, encoding=encoding)
    first = next(batches)
    bundle = next((own for own in bundles if own.kind == first.results[0].kind), bundles[0])
    if (profile := Profile.from_bundle(bundle)) is None:
        raise BundleError(
            f"{bundle.path} has no validation profile, as an earlier release trained it: "
            "train it again, or give a copy one with utterly.add_profile"
        )
    columns = {measure: Columns(labels.names) for measure, labels in labels_of(bundle).items()}
    tickets = bundle.settings("tickets", TicketSettings) if bundle.kind == "tickets" else None
    counts: dict[Measure, Any] = {}
    totals, read = Counter[Measure](), 0
    for batch in chain([first], batches):
        _check_model(batch, bundle)
        read += len(batch.results)
        observed = _observe(batch, columns, tickets)
        for measure, own in profile.count(observed).items():
            counts[measure] = own + counts.get(measure, 0)
            totals[measure] += len(observed[measure])

    def shifts(measure: Measure) -> list[Shift]:
        own = (
            Shift.of(bucket.name, bucket.count, profile.records, count, totals[measure])
            for bucket, count in zip(
                profile.buckets[measure], counts[measure].tolist(), strict=True
            )
        )
        return sorted(own, key=lambda s: (s.drift, abs(s.observed - s.profile)), reverse=True)

    measured = {measure: shifts(measure) for measure in profile.buckets if totals[measure]}
    unmeasured = [measure for measure in profile.buckets if measure not in measured]
    return Drift(bundle.id, read, profile.records, tolerance, measured, unmeasured)


def _check_model(batch: ResultBatch, bundle: Bundle) -> None:
    others = {result.model for result in batch.results} - {bundle.id}
    if None in others:
        raise InputError(f"{batch.place} does not say which model made it: label the records again")
    if others:
        raise InputError(
            f"{batch.place} has results of the model {min(map(str, others))[:16]}, and "
            f"{bundle.path} is {bundle.id}: give --model the bundle that made them"
        )


def _observe(
    batch: ResultBatch, columns: dict[Measure, Columns], tickets: TicketSettings | None
) -> Observations:
    """Each measure has a row for the results that hold it."""
    results = batch.results
    observed: Observations = {
        "score": np.array([own.score for own in results if own.score is not None]),
        "length": np.array(_lengths(results, tickets)),
        "unfamiliar": np.array([own.unfamiliar for own in results if own.unfamiliar is not None]),
    }
    for measure, known in columns.items():
        labels = [own.labels if measure == "label" else own.utterance_labels for own in results]
        try:
            observed[measure] = _chosen(labels, known)
        except KeyError:
            raise InputError(f"{batch.place} has a label that its model does not give") from None
    return observed


def _lengths(results: Sequence[StoredResult], tickets: TicketSettings | None) -> list[int]:
    if tickets is None:
        return [own.tokens for own in results if own.tokens is not None]
    return [len(words_of(own.text or "", tickets.any_script)) for own in results]


def _chosen(labels: Sequence[tuple[str, ...]], columns: Columns) -> Bool:
    chosen = np.zeros((len(labels), len(columns)), bool)
    rows = np.repeat(np.arange(len(labels)), list(map(len, labels)))
    chosen[rows, [columns[label] for own in labels for label in own]] = True
    return chosen
