"""Whole calls and live updates on the wire. An answer is JSON, or tensors and a short summary."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
import numpy as np

from utterly_runtime.arrays import Bool
from utterly_runtime.calls.joined import SEPARATOR, JoinedUtterances
from utterly_runtime.calls.records import Call, CallResult
from utterly_runtime.calls.scores import CallPredictions, Columns, Labels, Predictions
from utterly_runtime.live.records import StepReply, StepRequest, StepResult
from utterly_runtime.wire import RESULT, Outputs, Request, bytes_output
from utterly_runtime.wire.utterances import encode_utterances, separated

NEXT_STATE = "next_state"
SUMMARY, CALL_SCORES = "summary", "call_scores"
UTTERANCE_SCORES, UTTERANCE_CHOSEN = "utterance_scores", "utterance_chosen"
BINARY_OUTPUTS = (SUMMARY, CALL_SCORES, UTTERANCE_SCORES, UTTERANCE_CHOSEN)

_Decoded = TypeVar("_Decoded")


class _Whole(msgspec.Struct, kw_only=True):
    # A server of an earlier release does not send these.
    unfamiliar: bool | None = None
    model: str | None = None


class _Summary(_Whole):
    tokens: int
    labels: Labels
    call_labels: Labels
    utterance_labels: Labels


class _LiveSummary(_Summary):
    causal: bool
    first_index: int
    settled: int


class _Scored(msgspec.Struct):
    labels: Labels
    scores: dict[str, float]


class _Utterance(_Scored):
    speaker: str


class _Call(_Whole):
    labels: Labels
    scores: dict[str, float]
    id: None
    tokens: int
    utterances: list[_Utterance]


class _LiveUtterance(_Scored):
    index: int
    settled: bool


class _LiveCall(_Whole):
    labels: Labels
    scores: dict[str, float]
    causal: bool
    tokens: int
    utterances: list[_LiveUtterance]


class _Received(Predictions):
    """A client's scores are plain dicts, which its program can hand to `json` as they are."""

    def scores_of(self, row: int) -> dict[str, float]:
        return dict(zip(self.columns.names, self.scores[row].tolist(), strict=True))


def encode_call(call: Call) -> Request:
    return Request(encode_utterances(call.utterances), BINARY_OUTPUTS)


def encode_step(request: StepRequest) -> Request:
    inputs = {"state": [bytes(request.state)], **encode_utterances(request.utterances)}
    return Request(inputs, (NEXT_STATE, *BINARY_OUTPUTS))


def for_json(request: Request) -> Request:
    """The same request in the form that every server takes, and that JSON can hold."""
    return Request(separated(request.inputs))


def encode_call_result(
    call: JoinedUtterances, predicted: CallPredictions, wanted: Collection[str]
) -> Outputs:
    outputs: dict[str, Any] = {}
    if _wants_binary(wanted):
        outputs |= _binary(predicted, _Summary(*_summary(predicted), **_whole(predicted)))
    if RESULT in wanted:
        speakers = map(bytes.decode, call.speakers.split(SEPARATOR))
        said = list(map(_Utterance, *_rows(predicted.utterances), speakers))
        result = _Call(
            *_first_row(predicted.call),
            None,
            predicted.tokens,
            said,
            **_whole(predicted),
        )
        outputs[RESULT] = msgspec.json.encode(result)
    return outputs


def decode_call_result(call: Call, outputs: Outputs) -> CallResult:
    """The server's answer, with the id and the text that it does not echo."""
    if RESULT in outputs:
        predicted = _from_json(_decode(outputs, RESULT, _Call))
    else:
        predicted = _from_binary(_decode(outputs, SUMMARY, _Summary), outputs)
    if len(predicted.utterances) != len(call.utterances):
        raise ValueError("the answer has other utterances than the call")
    return CallResult.of(call, predicted)


def encode_step_reply(reply: StepReply, wanted: Collection[str]) -> Outputs:
    causal, predicted, first_index, settled = reply.result
    outputs: dict[str, Any] = {NEXT_STATE: bytes(reply.state)}
    if _wants_binary(wanted):
        summary = _LiveSummary(
            *_summary(predicted),
            causal,
            first_index,
            settled,
            **_whole(predicted),
        )
        outputs |= _binary(predicted, summary)
    if RESULT in wanted:
        rows = enumerate(zip(*_rows(predicted.utterances), strict=True), first_index)
        said = [_LiveUtterance(*row, index, index < settled) for index, row in rows]
        result = _LiveCall(
            *_first_row(predicted.call),
            causal,
            predicted.tokens,
            said,
            **_whole(predicted),
        )
        outputs[RESULT] = msgspec.json.encode(result)
    return outputs


def decode_step_reply(outputs: Outputs) -> StepReply:
    if RESULT in outputs:
        call = _decode(outputs, RESULT, _LiveCall)
        first = min(said.index for said in call.utterances)
        settled = first + sum(said.settled for said in call.utterances)
        result = StepResult(call.causal, _from_json(call), first, settled)
    else:
        live = _decode(outputs, SUMMARY, _LiveSummary)
        predicted = _from_binary(live, outputs)
        result = StepResult(live.causal, predicted, live.first_index, live.settled)
    return StepReply(bytes_output(outputs, NEXT_STATE), result)


def _wants_binary(wanted: Collection[str]) -> bool:
    """To a model, a request that names no output names them all. That one gets the JSON alone."""
    named = sum([name in wanted for name in BINARY_OUTPUTS])
    return named > 0 and not (named == len(BINARY_OUTPUTS) and RESULT in wanted)


def _whole(predicted: CallPredictions) -> dict[str, Any]:
    return {"unfamiliar": predicted.unfamiliar, "model": predicted.model}


def _summary(predicted: CallPredictions) -> tuple[int, Labels, Labels, Labels]:
    tokens, call, utterances, *_ = predicted
    return tokens, call.labels()[0], call.columns.names, utterances.columns.names


def _binary(predicted: CallPredictions, summary: _Summary) -> Outputs:
    return {
        SUMMARY: msgspec.json.encode(summary),
        CALL_SCORES: predicted.call.scores[0],
        UTTERANCE_SCORES: predicted.utterances.scores,
        UTTERANCE_CHOSEN: predicted.utterances.chosen,
    }


def _from_binary(summary: _Summary, outputs: Outputs) -> CallPredictions:
    columns = _columns(summary.call_labels)
    scores = np.reshape(outputs[CALL_SCORES], (1, len(columns)))
    call = _Received(columns, scores, _chosen(columns, [summary.labels]))
    arrays = np.asarray(outputs[UTTERANCE_SCORES]), np.asarray(outputs[UTTERANCE_CHOSEN])
    utterances = _Received(_columns(summary.utterance_labels), *arrays)
    return CallPredictions(summary.tokens, call, utterances, summary.unfamiliar, summary.model)


def _rows(predictions: Predictions) -> tuple[list[Labels], list[dict[str, float]]]:
    return predictions.labels(), predictions.dicts()


def _first_row(predictions: Predictions) -> tuple[Labels, dict[str, float]]:
    return predictions.labels()[0], predictions.dicts()[0]


def _from_json(call: _Call | _LiveCall) -> CallPredictions:
    def predictions(rows: Sequence[_Scored | _Call | _LiveCall]) -> Predictions:
        columns = _columns(tuple(rows[0].scores) if rows else ())
        scores = np.array([[row.scores[name] for name in columns] for row in rows], np.float32)
        return _Received(columns, scores, _chosen(columns, [row.labels for row in rows]))

    return CallPredictions(
        call.tokens, predictions([call]), predictions(call.utterances), call.unfamiliar, call.model
    )


def _chosen(columns: Columns, rows: Sequence[Labels]) -> Bool:
    chosen = np.zeros((len(rows), len(columns)), np.bool_)
    for row, labels in enumerate(rows):
        for label in labels:
            chosen[row, columns[label]] = True
    return chosen


@lru_cache(16)
def _columns(names: Labels) -> Columns:
    """A model's results share one."""
    return Columns(names)


def _decode(outputs: Outputs, name: str, schema: type[_Decoded]) -> _Decoded:
    return msgspec.json.decode(bytes_output(outputs, name), type=schema)
