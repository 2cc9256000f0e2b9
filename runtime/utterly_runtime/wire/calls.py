"""Whole calls and live updates on the wire. An answer is JSON, or tensors and a short summary."""

from collections.abc import Collection, Iterable
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from utterly_runtime.calls.joined import SEPARATOR, JoinedUtterances
from utterly_runtime.calls.records import Call, CallResult
from utterly_runtime.calls.scores import CallPredictions, Labels
from utterly_runtime.evidence import CallEvidence, ExplainedCall, explained_call
from utterly_runtime.live.records import StepReply, StepRequest, StepResult
from utterly_runtime.wire import (
    NO_OPTIONS,
    RESULT,
    Options,
    Outputs,
    Request,
    bytes_output,
    evidence_in,
)
from utterly_runtime.wire.rows import Received, chosen_of, columns_of, predictions_of, rows_of
from utterly_runtime.wire.utterances import encode_utterances, separated

NEXT_STATE = "next_state"
SUMMARY, CALL_SCORES = "summary", "call_scores"
UTTERANCE_SCORES, UTTERANCE_CHOSEN = "utterance_scores", "utterance_chosen"
BINARY_OUTPUTS = (SUMMARY, CALL_SCORES, UTTERANCE_SCORES, UTTERANCE_CHOSEN)

Wanted = Collection[str]
_Decoded = TypeVar("_Decoded")
_encode = msgspec.json.Encoder().encode


class _Whole(msgspec.Struct, kw_only=True):
    tokens: int
    labels: Labels
    # A server of an earlier release does not send these.
    unfamiliar: bool | None = None
    model: str | None = None


class _Summary(_Whole, kw_only=True):
    call_labels: Labels
    utterance_labels: Labels


class _LiveSummary(_Summary, kw_only=True):
    causal: bool
    first_index: int
    settled: int


class _Scored(msgspec.Struct):
    labels: Labels
    scores: dict[str, float]


class _Utterance(_Scored):
    speaker: str


class _LiveUtterance(_Scored):
    index: int
    settled: bool


class _Call(_Whole, kw_only=True):
    scores: dict[str, float]
    utterances: list[_Utterance]
    top: int | None = None


class _LiveCall(_Whole, kw_only=True):
    scores: dict[str, float]
    utterances: list[_LiveUtterance]
    causal: bool
    top: int | None = None


def encode_call(call: Call, options: Options = NO_OPTIONS) -> Request:
    return encode_joined(JoinedUtterances.of(call.utterances), options)


def encode_joined(call: JoinedUtterances, options: Options) -> Request:
    return Request(encode_utterances(call), _outputs_for(options), options)


def encode_step(request: StepRequest, options: Options = NO_OPTIONS) -> Request:
    said = encode_utterances(JoinedUtterances.of(request.utterances))
    if not (state := bytes(request.state)):
        options = replace(options, prefer=request.model)
    return Request({"state": [state], **said}, (NEXT_STATE, *_outputs_for(options)), options)


def _outputs_for(options: Options) -> tuple[str, ...]:
    return (RESULT,) if options.top or options.evidence else BINARY_OUTPUTS


def for_json(request: Request) -> Request:
    """The same request in the form that every server takes, and that JSON can hold."""
    outputs = (NEXT_STATE, RESULT) if NEXT_STATE in request.outputs else (RESULT,)
    return Request(separated(request.inputs), outputs, request.options)


def encode_call_result(
    call: JoinedUtterances, predicted: CallPredictions, wanted: Wanted, top: int | None
) -> Outputs:
    outputs = _binary(predicted, wanted, top, _Summary)
    if RESULT in wanted:
        speakers = map(bytes.decode, call.speakers.split(SEPARATOR))
        rows = zip(rows_of(predicted.utterances, top), speakers, strict=True)
        said = (_Utterance(*row, speaker) for row, speaker in rows)
        outputs[RESULT] = _json(predicted, said, top, id=None)
    return outputs


def decode_predictions(outputs: Outputs, utterances: int) -> CallPredictions:
    if RESULT in outputs:
        predicted = _from_json(_decode(outputs, RESULT, _Call))
    else:
        predicted = _from_binary(_decode(outputs, SUMMARY, _Summary), outputs)
    if len(predicted.utterances) != utterances:
        raise ValueError("the answer has other utterances than the call")
    return predicted


def decode_call_result(call: Call, outputs: Outputs) -> CallResult:
    """The server's answer, with the id and the text that it does not echo."""
    return CallResult.of(call, decode_predictions(outputs, len(call.utterances)))


def decode_explained_call(call: Call, outputs: Outputs) -> ExplainedCall:
    return explained_call(decode_call_result(call, outputs), evidence_in(outputs, CallEvidence))


def encode_step_reply(reply: StepReply, wanted: Wanted, top: int | None) -> Outputs:
    causal, predicted, first, settled = reply.result
    outputs = _binary(
        predicted, wanted, top, _LiveSummary, causal=causal, first_index=first, settled=settled
    )
    if RESULT in wanted:
        rows = enumerate(rows_of(predicted.utterances, top), first)
        said = (_LiveUtterance(*row, index, index < settled) for index, row in rows)
        outputs[RESULT] = _json(predicted, said, top, causal=causal)
    return {NEXT_STATE: bytes(reply.state), **outputs}


def decode_step_reply(outputs: Outputs) -> StepReply:
    if RESULT in outputs:
        call = _decode(outputs, RESULT, _LiveCall)
        first = min(said.index for said in call.utterances)
        settled = first + sum(said.settled for said in call.utterances)
        result = StepResult(call.causal, _from_json(call), first, settled)
    else:
        live = _decode(outputs, SUMMARY, _LiveSummary)
        result = StepResult(
            live.causal, _from_binary(live, outputs), live.first_index, live.settled
        )
    return StepReply(bytes_output(outputs, NEXT_STATE), result)


def _binary(
    predicted: CallPredictions, wanted: Wanted, top: int | None, schema: type[_Summary], **more: Any
) -> dict[str, Any]:
    """With `top`, the scores are in the JSON alone, and the tensors have no columns."""
    if not any(map(wanted.__contains__, BINARY_OUTPUTS)):
        return {}
    tokens, call, utterances, unfamiliar, model = predicted
    columns = slice(None if top is None else 0)
    summary = schema(
        tokens=tokens,
        labels=call.labels()[0],
        unfamiliar=unfamiliar,
        model=model,
        call_labels=call.columns.names[columns],
        utterance_labels=utterances.columns.names[columns],
        **more,
    )
    return {
        SUMMARY: _encode(summary),
        CALL_SCORES: call.scores[0, columns],
        UTTERANCE_SCORES: utterances.scores[:, columns],
        UTTERANCE_CHOSEN: utterances.chosen[:, columns],
    }


def _from_binary(summary: _Summary, outputs: Outputs) -> CallPredictions:
    columns = columns_of(summary.call_labels)
    scores = np.reshape(outputs[CALL_SCORES], (1, len(columns)))
    call = Received(columns, scores, chosen_of(columns, [summary.labels]))
    arrays = np.asarray(outputs[UTTERANCE_SCORES]), np.asarray(outputs[UTTERANCE_CHOSEN])
    utterances = Received(columns_of(summary.utterance_labels), *arrays)
    return CallPredictions(summary.tokens, call, utterances, summary.unfamiliar, summary.model)


def _json(
    predicted: CallPredictions, said: Iterable[_Scored], top: int | None, **more: object
) -> bytes:
    ((labels, scores),) = rows_of(predicted.call, top)
    whole = {"tokens": predicted.tokens, "labels": labels, "scores": scores, **more}
    whole |= {"unfamiliar": predicted.unfamiliar, "model": predicted.model}
    whole |= {} if top is None else {"top": top}
    return _encode(whole | {"utterances": [msgspec.Raw(_encode(own)) for own in said]})


def _from_json(call: _Call | _LiveCall) -> CallPredictions:
    whole, said = predictions_of([call], call.top), predictions_of(call.utterances, call.top)
    return CallPredictions(call.tokens, whole, said, call.unfamiliar, call.model)


def _decode(outputs: Outputs, name: str, schema: type[_Decoded]) -> _Decoded:
    return msgspec.json.decode(bytes_output(outputs, name), type=schema)
