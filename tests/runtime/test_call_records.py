import json
import pickle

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
    assert list(data) == ["id", "tokens", "labels", "scores", "utterances"]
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


def test_a_result_s_utterances_act_as_a_tuple(model):
    calls = random_calls([5, 5])
    (first, other), (again, _) = model.analyze(calls), model.analyze(calls)
    items = tuple(again.utterances)
    assert [said.text for said in items] == [said["text"] for said in calls[0]["utterances"]]
    assert first.utterances == items == first.utterances == again.utterances != other.utterances
    assert (first.utterances[-1], first.utterances[1:3]) == (items[-1], items[1:3])


def test_a_result_that_was_never_read_pickles(model):
    (result,) = model.analyze(random_calls([5]))
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
