"""Scores as tensors, and utterances joined in one element, through NVIDIA's own client."""

import json
from dataclasses import replace

import numpy as np
import pytest

import utterly
from tests.bundles import CALL_LABELS, UTTERANCE_LABELS, random_call_bundle, random_calls
from tests.server.stock import result_of, status_of, tensors_of
from tests.server.support import assert_same_results
from tests.servers import export_repository, running_server
from utterly_client import Client
from utterly_runtime.wire import Limits
from utterly_runtime.wire.calls import BINARY_OUTPUTS

(CALL,) = random_calls([30])
REQUESTS = {"calls": tensors_of(CALL), "calls_live": {"state": [""], **tensors_of(CALL)}}


def joined(tensors):
    return {name: [b"\xff".join(e.encode() for e in own)] for name, own in tensors.items()}


def names_in(answer):
    return {output.name for output in answer.result().get_response().outputs}


@pytest.mark.parametrize("model", REQUESTS)
def test_the_tensors_hold_just_what_the_json_does(stock, model):
    result = result_of(stock.send(model, **REQUESTS[model]))
    answer = stock.send(model, BINARY_OUTPUTS, **joined(REQUESTS[model]))
    assert names_in(answer) == set(BINARY_OUTPUTS)
    (summary,), call, scores, chosen = (answer.result().as_numpy(n)[0] for n in BINARY_OUTPUTS)
    summary, said = json.loads(summary), result["utterances"]

    assert summary.pop("call_labels") == list(CALL_LABELS)
    assert summary.pop("utterance_labels") == list(UTTERANCE_LABELS)
    if model == "calls_live":
        assert summary.pop("first_index") == 0
        assert 0 < summary.pop("settled") == sum(u["settled"] for u in said) < len(said)
    assert summary.keys() >= {"tokens", "labels"}
    assert summary == {field: result[field] for field in summary}
    assert call.tolist() == [result["scores"][name] for name in CALL_LABELS]
    assert scores.tolist() == [[u["scores"][name] for name in UTTERANCE_LABELS] for u in said]
    assert [list(np.array(UTTERANCE_LABELS)[row]) for row in chosen] == [u["labels"] for u in said]
    assert 0 < chosen.mean() < 1


def test_a_request_gets_the_outputs_that_it_names_and_by_default_all(stock):
    every = {"next_state", "result", *BINARY_OUTPUTS}
    assert names_in(stock.send("calls_live", **REQUESTS["calls_live"])) == every
    for names in (["result"], ["call_scores"], ["result", "utterance_scores"]):
        assert names_in(stock.send("calls", names, **REQUESTS["calls"])) == set(names)


def test_joined_utterances_give_the_same_json_even_empty_ones(stock):
    tensors = {"speaker": ["", "agent", "café", ""], "text": ["", "why  late ", "", ""]}
    apart, together = (result_of(stock.send("calls", **t)) for t in (tensors, joined(tensors)))
    assert apart == together
    assert [said["speaker"] for said in together["utterances"]] == tensors["speaker"]


@pytest.mark.parametrize(
    ("speaker", "text", "cause"),
    [
        ([b"a\xffb\xffc"], [b"one\xfftwo\xffcaf\xe9"], "text[2] is not valid UTF-8"),
        ([b"a\xffb"], [b"caf\xc3\xff\xa9"], "text[0] is not valid UTF-8"),  # cut in a character
        ([b"a\xffb"], [b"one"], "speaker[0] is not valid UTF-8"),
        ([b"a"], [b"one\xfftwo"], "text[0] is not valid UTF-8"),
        ([b"a\xffb", b"c"], [b"one\xfftwo", b"three"], "speaker[0] is not valid UTF-8"),
        ([b"\xff" * Limits.utterances], [b"\xff" * Limits.utterances], "50,001 utterances"),
        ([b"\xff"], [b"\xff" + b" " * (Limits.bytes + 1)], "2,097,153 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_joining_hides_no_fault_and_passes_no_limit(stock, speaker, text, cause):
    answer = stock.send("calls", speaker=speaker, text=text)
    assert status_of(answer) == "INVALID_ARGUMENT"
    assert cause in answer.exception().message()


@pytest.mark.parametrize("level", ["call_labels", "utterance_labels"])
def test_a_level_that_was_not_trained_is_an_empty_tensor(tmp_path, level):
    bundle = random_call_bundle(tmp_path / "bundle", **{level: ()})
    export_repository(tmp_path / "repository", [bundle], engine="onnx", threads=1)
    calls = random_calls([3, 900])
    with running_server(tmp_path / "repository") as server, Client(server.grpc) as client:
        served, live = client.analyze(calls), client.live()
        for index, said in enumerate(calls[0].utterances):
            live.update(id=index, speaker=said.speaker, text=said.text)
        heard = replace(live.result(), id=calls[0].id)
    own = utterly.load(bundle.path, "onnx").analyze(calls)
    assert_same_results([*served, heard], [*own, own[0]])
