import json
import unicodedata
from dataclasses import replace

import numpy as np
import pytest

import utterly
from tests.bundles import random_call_bundle, random_calls
from tests.engines import Watched
from utterly.examples import example_calls, example_tickets
from utterly_runtime.calls.evidence import explain_call
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.calls.words import words_in
from utterly_runtime.engines.interface import BatchLimits
from utterly_runtime.occlusion import PASSES, strongest
from utterly_runtime.tickets.records import Ticket


@pytest.fixture(scope="module", params=[False, True], ids=["multi-label", "multi-class"])
def model(tmp_path_factory, request):
    bundle = random_call_bundle(tmp_path_factory.mktemp("bundle"), multi_class=request.param)
    return utterly.load(bundle.path, "onnx")


@pytest.fixture(scope="module")
def starter():
    return utterly.load(engine="onnx")


def odds(score):
    return np.log(score) - np.log1p(-np.asarray(score))


def without(call, utterance, start, end):
    said = list(call.utterances)
    text = said[utterance].text
    said[utterance] = replace(said[utterance], text=text[:start] + text[end:])
    return Call(tuple(said))


@pytest.mark.parametrize("windowed", [False, True])
def test_the_evidence_is_that_of_deleting_each_word_alone(model, windowed):
    """It is exact here, as this network sees no farther than half the gap between missing words."""
    (call,) = random_calls([12], seed=3)
    call = replace(call, utterances=(*call.utterances, Utterance("agent", "")))
    engine = Watched(model.engine, BatchLimits(40, 2) if windowed else None)
    (found,) = replace(model, engine=engine).explain([call])
    words = words_in([said.text for said in call.utterances], model.tokenizer)
    places = list(zip(*(column.tolist() for column in words[:3]), strict=True))
    assert len(places) > 2 * PASSES
    results = model.analyze([call, *(without(call, *place) for place in places)])
    levels = zip(*((own, *own.utterances) for own in results), strict=True)
    assert any(found.evidence.call.values())
    assert any(found.evidence.utterances)
    for evidence, own in zip(
        (found.evidence.call, *found.evidence.utterances), levels, strict=True
    ):
        assert tuple(evidence) == own[0].labels
        for label, spans in evidence.items():
            whole, *rest = odds([each.scores[label] for each in own])
            falls = whole - np.array(rest)
            expected = {places[row]: falls[row] for row in strongest(falls)}
            weights = {(span.utterance, span.start, span.end): span.weight for span in spans}
            assert weights == pytest.approx(expected, abs=1e-3)


def test_the_work_is_linear_in_a_call(model):
    (result,) = model.analyze(random_calls([150]))
    engine = Watched(model.engine)
    explain_call(replace(model, engine=engine), result)
    assert sum(len(batch.tokens) for batch in engine.batches) < (PASSES + 1) * result.tokens


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('  "café"\tisn\'t…\n— $4.50, 😡 ok?!', ["café", "isn't", "4.50", "😡", "ok"]),
        ("我要wifi。 <speaker1>", ["我", "要", "wifi", "speaker1"]),
        ("?! ...", []),
        (
            "cafe\u0301 the\u0301. \u1112\u1161\u11ab",
            ["cafe\u0301", "the\u0301", "\u1112\u1161\u11ab"],
        ),
        ("\u304b\u3099\u304d", ["\u304b\u3099", "\u304d"]),
    ],
)
def test_words_are_spans_of_the_text_and_of_its_tokens(starter, text, expected):
    words = words_in(["hi", text], starter.tokenizer)
    (tokens,) = starter.tokenizer.encode([[Utterance("agent", "hi"), Utterance("agent", text)]])
    _, *rows = zip(*words, strict=True)
    assert [text[start:end] for _, start, end, _, _ in rows] == expected
    decode = starter.tokenizer._bpe.decode
    read = [decode(tokens.tokens[a:b].tolist()).strip() for *_, a, b in rows]
    assert read == [unicodedata.normalize("NFC", word) for word in expected]


def test_the_weather_rests_on_words_about_the_weather(starter):
    call = next(call for call in example_calls() if call.id == "dinner-and-weather")
    (found,), (plain,) = starter.explain([call]), starter.analyze([call])
    written = json.loads(json.dumps(found.to_dict()))
    spans = written.pop("evidence")["call"]["weather"]
    words = [call.utterances[own["utterance"]].text[own["start"] : own["end"]] for own in spans]
    assert set(words[:3]) == {"weather", "cloudy", "degrees"}
    assert written == plain.to_dict()


def test_a_tickets_spans_are_of_its_text_before_cleaning():
    model = utterly.load(engine="onnx", kind="tickets")
    text = "  I'd  paid $49.99,\r\n\r\nand my “Bookmarks” are gone. Mail a@b.org re \uff42ookmarks"
    (found,) = model.explain([Ticket(text)])
    first, second, *_ = found.evidence["bookmarks"]
    assert [text[own.start : own.end] for own in (first, second)] == ["Bookmarks", "\uff42ookmarks"]
    assert (first.word, second.word) == ("bookmarks", "bookmarks")
    rest = Ticket(text.replace("Bookmarks", "").replace("\uff42ookmarks", ""))
    logits = model.run(model.prepare([Ticket(text), rest]))[0][:, : len(model.settings.topics)]
    scores = np.exp(logits / model.settings.temperature)
    before, after = odds(scores[:, model.settings.topics.index("bookmarks")] / scores.sum(axis=1))
    assert first.weight == pytest.approx(before - after, abs=1e-2)


def test_a_long_ticket_costs_a_fixed_number_of_passes():
    model = utterly.load(engine="onnx", kind="tickets")
    ticket = Ticket(" ".join(own.text for own in example_tickets()))
    (prepared,), engine = model.prepare([ticket]), Watched(model.engine)
    replace(model, engine=engine).explain([ticket])
    assert len(set(prepared.words)) > 2 * PASSES
    assert sum(len(batch.vectors) for batch in engine.batches) < (PASSES + 2) * len(prepared.words)
