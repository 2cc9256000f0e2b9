import dataclasses
import json
import pickle

import msgspec
import pytest

import utterly
from tests.bundles import CALL_LABELS, UTTERANCE_LABELS, random_call_bundle, random_calls
from utterly_runtime.calls.records import Call, Utterance, as_call
from utterly_runtime.errors import InputError

HELLO = {"speaker": "agent", "text": "Hello"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return utterly.load(random_call_bundle(tmp_path_factory.mktemp("bundle")).path, "onnx")


def test_a_dict_becomes_a_record_and_unknown_fields_are_ignored():
    call = as_call({"id": 7, "queue": "x", "utterances": [HELLO, HELLO | {"labels": []}]})
    assert call == Call((Utterance("agent", "Hello"), Utterance("agent", "Hello", ())), id=7)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({}, "missing required field `utterances`"),
        ({"utterances": []}, "no utterances"),
        ({"utterances": [HELLO, {"text": "x"}]}, r"`speaker` - at `\$.utterances\[1\]`"),
        ({"utterances": [HELLO | {"text": None}]}, "Expected `str`, got `null`"),
        ({"utterances": [HELLO], "labels": "billing"}, "Expected `array"),
    ],
)
def test_a_bad_call_is_named(call, message):
    with pytest.raises(InputError, match=message):
        as_call(call)


def test_a_result_is_plain_data_in_the_documented_shape(model):
    [result] = model.analyze([{"id": "a", "utterances": [HELLO]}])
    data = result.to_dict()
    assert json.loads(json.dumps(data)) == data
    assert list(data) == ["id", "tokens", "labels", "scores", "unfamiliar", "model", "utterances"]
    assert tuple(data["scores"]) == CALL_LABELS
    assert (data["id"], data["tokens"]) == ("a", 2)
    [utterance] = data["utterances"]
    assert list(utterance) == ["speaker", "text", "labels", "scores"]
    assert (utterance["text"], tuple(utterance["scores"])) == ("Hello", UTTERANCE_LABELS)


def test_a_result_does_not_depend_on_its_neighbours(model):
    calls = random_calls([1, 30, 4])
    for call, together in zip(calls, model.analyze(iter(calls)), strict=True):
        [alone] = model.analyze([call])
        pairs = zip([alone, *alone.utterances], [together, *together.utterances], strict=True)
        for one, other in pairs:
            assert dict(one.scores) == pytest.approx(dict(other.scores), abs=1e-5)


def test_analyze_wants_a_list(model):
    assert model.analyze([]) == []
    with pytest.raises(InputError, match="put the call in a list"):
        model.analyze({"utterances": [HELLO]})


def test_a_result_that_was_never_read_is_a_plain_record(model):
    call = {"utterances": [HELLO, HELLO]}
    first, second, third = model.analyze([call] * 3)
    assert type(first.utterances) is tuple
    assert dataclasses.asdict(second)["utterances"][1]["text"] == "Hello"
    assert len(msgspec.to_builtins(third, enc_hook=dict)["utterances"]) == 2
    with pytest.raises(AttributeError, match="utterance"):
        _ = first.utterance


def test_a_result_keeps_its_text_when_the_callers_list_changes(model):
    said = [Utterance("customer", "first")]
    (result,) = model.analyze([Call(said)])
    said[:] = [Utterance("agent", "second")] * 2
    assert [own.text for own in result.utterances] == ["first"]


def test_a_result_that_was_never_read_pickles(model):
    (result,) = model.analyze(random_calls([5]))
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
