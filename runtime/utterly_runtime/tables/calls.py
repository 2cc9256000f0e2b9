"""From a table of calls to a table of their labels."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from utterly_runtime.arrays import Bool
from utterly_runtime.calls.joined import JoinedUtterances
from utterly_runtime.calls.scores import CallPredictions, Predictions
from utterly_runtime.errors import InputError
from utterly_runtime.tables.answers import error_column, gather
from utterly_runtime.tables.columns import Rows, names_in, places_of, take, take_rows
from utterly_runtime.tables.frames import Frame
from utterly_runtime.tables.grouping import CAUSES, CallColumns, Fault, Grouping
from utterly_runtime.tables.redaction import redacted_utterances, screened_columns

Predict = Callable[[Iterable[JoinedUtterances]], Iterable[CallPredictions | InputError]]

_SILENCE = JoinedUtterances(b"", b"", 1)


class _Results(NamedTuple):
    calls: pa.Table  # a row for each call of the table
    utterances: pa.Table  # a row for each good row of an answered call, if they were asked for
    answered: Bool  # [calls]


def analyze_table(
    predict: Predict,
    table: Any,
    columns: CallColumns,
    rows: str,
    keep: Sequence[str] | None,
    redact: bool,
) -> Any:
    if rows not in ("calls", "utterances"):
        raise InputError(f"rows must be 'calls' or 'utterances', not {rows!r}")
    frame = Frame(table)
    grouping = Grouping(frame.arrow, columns)
    if rows == "calls":
        own = _own_of_calls(frame, grouping, columns, keep)
        own = screened_columns(own, columns.call_id) if redact else own
        results = _predict(predict, grouping, with_utterances=False).calls
    else:
        own = _own_of_utterances(frame, grouping, columns, keep, redact)
        results = _of_utterances(grouping, _predict(predict, grouping, with_utterances=True))
    return frame.with_results(own, results)


def _own_of_calls(
    frame: Frame, grouping: Grouping, columns: CallColumns, keep: Sequence[str] | None
) -> pa.Table:
    own = frame.kept(frame.arrow, keep, columns.call_id)
    if grouping.is_nested:
        return own.select([name for name in own.column_names if name != columns.utterances])
    fields, shared = [], []
    for field, column in zip(own.schema, own.columns, strict=True):
        if field.name not in (columns.speaker, columns.text):
            values, mostly_changes = grouping.shared(column)
            if field.name in names_in(keep or ()) or not mostly_changes:
                fields.append(field.with_type(values.type))
                shared.append(values)
    return pa.table(shared, schema=pa.schema(fields))


def _own_of_utterances(
    frame: Frame, grouping: Grouping, columns: CallColumns, keep: Sequence[str] | None, redact: bool
) -> pa.Table:
    own = redacted_utterances(grouping, columns) if redact else grouping.utterances
    if grouping.is_nested:
        of_calls = take_rows(frame.arrow.drop_columns(columns.utterances), grouping.call_of)
        for at, field in enumerate(of_calls.schema):
            while field.name in own.column_names:
                field = field.with_name(f"call_{field.name}")
            own = own.add_column(at, field, of_calls[at])
    own = frame.kept(own, keep, columns.call_id, columns.speaker, columns.text, columns.order)
    return screened_columns(own, columns.call_id, columns.text, columns.order) if redact else own


def _predict(predict: Predict, grouping: Grouping, *, with_utterances: bool) -> _Results:
    block_of = partial(_block, with_utterances=with_utterances)
    blocks, refusals = gather(predict(grouping.joined()), block_of)
    if not blocks:  # only an answer tells the labels, and a table has their columns even so
        blocks, _ = gather(predict([_SILENCE]), block_of)
    calls, utterances = map(pa.concat_tables, zip(*blocks, strict=True))

    answered = grouping.counts(grouping.good) > 0
    sent, failed = np.flatnonzero(answered), np.flatnonzero(~answered[grouping.call_of])
    causes = map(CAUSES.__getitem__, grouping.faults[failed].tolist())
    errors = dict(zip(grouping.call_of[failed].tolist(), causes, strict=True))
    errors |= {int(sent[place]): cause for place, cause in refusals.items()}
    answered[sent[list(refusals)]] = False

    skipped = np.flatnonzero(~np.isin(grouping.faults, (Fault.NONE, Fault.NO_UTTERANCES)))
    calls = take_rows(calls, places_of(np.flatnonzero(answered), grouping.calls))
    calls = calls.append_column("skipped_utterances", pa.array(grouping.counts(skipped)))
    calls = calls.append_column("error", error_column(errors, grouping.calls))
    return _Results(calls, utterances, answered)


def _block(results: list[CallPredictions], with_utterances: bool) -> tuple[pa.Table, pa.Table]:
    tokens, of_calls, of_utterances, unfamiliar, model = zip(*results, strict=True)
    whole, said = _stacked(of_calls), _stacked(of_utterances)
    starts = np.append(0, np.cumsum(list(map(len, of_utterances[:-1])), dtype=np.intp))
    calls = {
        "labels": _labels(whole, whole.chosen),
        "utterance_labels": _labels(said, np.logical_or.reduceat(said.chosen, starts)),
        "tokens": pa.array(tokens, pa.int64()),
        **_scores(whole),
        "unfamiliar": pa.array(unfamiliar, pa.bool_()),
        "model": pa.array(model, pa.string()),
    }
    utterances = {"labels": _labels(said, said.chosen), **_scores(said)} if with_utterances else {}
    return pa.table(calls), pa.table(utterances)


def _stacked(parts: Sequence[Predictions]) -> Predictions:
    scores, chosen = [own.scores for own in parts], [own.chosen for own in parts]
    return Predictions(parts[0].columns, np.concatenate(scores), np.concatenate(chosen))


def _labels(level: Predictions, chosen: Bool) -> pa.Array:
    names = pa.array(level.columns.names, pa.string()).take(chosen.nonzero()[1])
    return pa.ListArray.from_arrays(np.append(0, chosen.sum(axis=1).cumsum()), names)


def _scores(level: Predictions) -> dict[str, pa.Array]:
    by_label = np.ascontiguousarray(level.scores.T, np.float32)
    return {f"score_{name}": pa.array(by_label[at]) for name, at in level.columns.items()}


def _of_utterances(grouping: Grouping, results: _Results) -> pa.Table:
    call_of, good = grouping.call_of, grouping.good
    scored: Rows = good[results.answered[call_of[good]]]
    table = take_rows(results.utterances, places_of(scored, len(call_of)))
    if grouping.is_nested:
        turns = np.arange(len(call_of)) - np.searchsorted(call_of, call_of) + 1
        table = table.add_column(0, "turn", pa.array(turns))
    of_calls = {"call_labels": "labels", "call_unfamiliar": "unfamiliar", "model": "model"}
    for name, source in of_calls.items():
        table = table.append_column(name, take(results.calls[source], call_of))
    own_errors = pa.array(list(CAUSES.values()), pa.string()).take(grouping.faults)
    errors = pc.coalesce(own_errors, take(results.calls["error"], call_of))
    return table.append_column("error", errors)
