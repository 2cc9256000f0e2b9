"""Bundles that were edited or put together by hand, with every checksum made right again."""

import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import utterly
from tests.bundles import ARCHITECTURE, CALL_LABELS, random_call_bundle, random_calls
from tests.engines import Watched
from tests.ticket_bundles import random_ticket_bundle, random_tickets
from utterly.starters import starter
from utterly_runtime.bundle import CONFIG, MODEL_CARD, ONNX_FP32, PROBE, WEIGHTS, Bundle
from utterly_runtime.errors import BundleError
from utterly_runtime.kinds import kind_of
from utterly_runtime.probe import check_probe, make_probe
from utterly_runtime.text.hashing import KEY_VARIABLE

PINNED = Path(__file__).parents[1] / "pinned"
CALLS_3, TICKETS_3 = PINNED / "calls-format-3", PINNED / "tickets-format-3"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    wider = replace(ARCHITECTURE, filters=(8, 24))
    return {
        "calls": random_call_bundle(folder / "calls", multi_class=True, probe=True).path,
        "other": random_call_bundle(folder / "other", seed=1).path,
        "wider": random_call_bundle(folder / "wider", architecture=wider, call_labels=("a",)).path,
        "tickets": random_ticket_bundle(folder / "tickets", probe=True).path,
    }


@pytest.fixture
def edited(tmp_path):
    def edit(source, change=None, files=None, *, probe=True):
        path = shutil.copytree(source, tmp_path / str(len(list(tmp_path.iterdir()))))
        config = json.loads((path / CONFIG).read_text())
        if change:
            change(config["settings"])
        for name, content in (files or {}).items():
            content = (content / name).read_bytes() if isinstance(content, Path) else content
            (path / name).write_bytes(content)
            config["sha256"][name] = hashlib.sha256(content).hexdigest()
        if not probe:
            config["sha256"].pop(PROBE, None)
        (path / CONFIG).write_text(json.dumps(config))
        return path

    return edit


def refusal(path):
    with pytest.raises(BundleError) as raised:
        utterly.load(path, "onnx")
    assert str(path) in str(raised.value)
    assert "\n" not in str(raised.value)
    return str(raised.value)


def drop_topic(settings):
    settings["topics"].pop()
    settings["architecture"]["topics"] -= 1


@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        ("calls", lambda s: s["call_labels"]["names"].pop(), "call_head.weight in model.safe"),
        ("calls", lambda s: s.update(utterance_labels=None), "has no place for"),
        ("calls", lambda s: s["call_labels"].update(names=["a", "a", "b"]), "the same name"),
        ("calls", lambda s: s["roles"]["tokens"].update(bot=399), "a role in config.json"),
        ("calls", lambda s: s["architecture"].update(kernel_sizes=[3, 7]), "long.conv1.weight"),
        ("calls", lambda s: s["utterance_labels"].update(thresholds=None), "need their thresh"),
        ("tickets", drop_topic, "logits in model.onnx"),
        ("tickets", lambda s: s["subwords"].update(buckets=32), "32 subwords"),
        ("tickets", lambda s: s["features"]["continuous"][0]["knots"].reverse(), "must rise"),
    ],
)
def test_settings_that_do_not_fit_the_files_need_no_probe(made, edited, kind, change, cause):
    assert cause in refusal(edited(made[kind], change, probe=False))


def test_files_of_other_shapes_need_no_probe(made, edited):
    for source, name, content in [
        (made["calls"], "votes.safetensors", made["wider"]),
        (made["calls"], ONNX_FP32, made["wider"]),
        (made["calls"], ONNX_FP32, made["tickets"]),
        (made["calls"], "tokenizer.json", starter("calls")),
        (starter("calls"), "tokenizer.json", CALLS_3),  # a smaller one
        (CALLS_3, "prototypes.safetensors", starter("calls")),
        (made["tickets"], "prototypes.safetensors", TICKETS_3),
        (made["tickets"], "vocabulary.txt", b"too\nfew\n"),
        (made["tickets"], WEIGHTS, TICKETS_3),
        *((made["calls"], name, b"{") for name in (WEIGHTS, ONNX_FP32, "tokenizer.json", PROBE)),
    ]:
        assert name in refusal(edited(source, files={name: content}, probe=name == PROBE))


def test_another_models_file_of_the_same_shape_is_named(made, edited):
    tokenizer = json.loads((made["calls"] / "tokenizer.json").read_text())
    ids = tokenizer["model"]["vocab"]
    ids["~"], ids["^"] = ids["^"], ids["~"]  # which no text of the probe has
    prototypes = safetensors.numpy.load_file(CALLS_3 / "prototypes.safetensors")
    prototypes["points"] += 1
    for source, name, content in [
        (made["calls"], "tokenizer.json", json.dumps(tokenizer).encode()),
        (CALLS_3, "prototypes.safetensors", safetensors.numpy.save(prototypes)),
        *((made["calls"], n, made["other"]) for n in (ONNX_FP32, WEIGHTS, "votes.safetensors")),
    ]:
        assert f"{name} is not the one" in refusal(edited(source, files={name: content}))


@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        ("calls", lambda s: s["call_labels"]["names"].reverse(), "'complaint' where the model"),
        ("calls", lambda s: s["roles"].update(tokens={"agent": 2, "customer": 1}), "its probe"),
        ("calls", lambda s: s["call_labels"].update(activation=None, thresholds=[0] * 3), "probe"),
        ("tickets", lambda s: s["topics"].sort(), "must keep its place"),
        ("tickets", lambda s: s["features"]["categorical"][0]["categories"].reverse(), "plan=team"),
        ("tickets", lambda s: s["features"]["continuous"][0].update(knots=[0, 1, 2]), "its probe"),
        ("tickets", lambda s: s["articles"].update(biling=[]), "articles for 'biling'"),
    ],
)
def test_an_edit_that_would_change_the_answers_is_refused(made, edited, kind, change, cause):
    assert cause in refusal(edited(made[kind], change))


def test_a_label_may_be_renamed_and_articles_edited(made, edited):
    def rename(settings):
        settings["topics"][0] = "payments"
        settings["articles"] = {"payments": [{"title": "Paying", "url": "https://example.com"}]}

    tickets = random_tickets([9] * 20)
    before, after = (
        [topic for result in utterly.load(path).route(tickets) for topic in result.topics]
        for path in (made["tickets"], edited(made["tickets"], rename))
    )
    assert [(t.label.replace("billing", "payments"), t.score) for t in before] == [
        (t.label, t.score) for t in after
    ]
    assert {article.title for topic in after for article in topic.articles} == {"Paying"}


def test_thresholds_on_a_softmax_only_withhold_its_label(made, edited):
    calls = random_calls(range(1, 21))
    before = utterly.load(made["calls"]).analyze(calls)
    least = float(np.median([max(result.scores.values()) for result in before]))
    thresholds = [least if name == before[0].labels[0] else 0.0 for name in CALL_LABELS]
    path = edited(made["calls"], lambda s: s["call_labels"].update(thresholds=thresholds))
    after = utterly.load(path).analyze(calls)
    assert [dict(result.scores) for result in after] == [dict(result.scores) for result in before]
    for old, new in zip(before, after, strict=True):
        (label,) = old.labels
        reaches = old.scores[label] >= thresholds[CALL_LABELS.index(label)]
        assert new.labels == (old.labels if reaches else ())
    assert {len(result.labels) for result in after} == {0, 1}


def test_an_older_bundles_card_tells_that_its_softmax_was_given_thresholds(edited):
    def edit(settings):
        names = settings["call_labels"]["names"]
        settings["call_labels"] = {"names": names, "thresholds": [0.5] * len(names)}

    path = edited(CALLS_3, edit, probe=False)
    (path / MODEL_CARD).write_text("- Labels of calls (multi-class): `billing`.\n")
    assert 'add "activation": "softmax"' in refusal(path)


@pytest.mark.parametrize("fault", [np.nan, 1.5])
def test_the_probe_fails_an_engine_that_is_wrong(fault):
    class Wrong(Watched):
        def __call__(self, batch):
            output = self.engine(batch)
            return output._replace(utterance_logits=output.utterance_logits * fault)

    kind = kind_of(Bundle(starter("calls")))
    with pytest.raises(BundleError, match="on its probe, in int8"):
        check_probe(kind.model(Wrong(kind.onnx_engine("int8"))))


def test_a_hashed_bundle_is_probed_with_its_key_and_checked_without(edited, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "the pinned bundle's key")
    source = PINNED / "hashed-tickets-format-1"
    path = edited(source, files={PROBE: make_probe(Bundle(source))})
    utterly.load(path)
    assert "its probe" in refusal(edited(path, lambda s: s.update(temperature=9.0)))
    monkeypatch.delenv(KEY_VARIABLE)
    (path / ONNX_FP32).unlink()  # as in a front model's copy
    kind_of(Bundle(path)).check_parts()


def test_a_listed_file_must_lie_in_the_bundle(made, edited):
    assert "own folder" in refusal(edited(made["calls"], files={"../outside": b""}))


@pytest.mark.parametrize("path", [starter("calls"), starter("tickets"), CALLS_3, TICKETS_3])
def test_bundles_of_this_format_carry_a_probe(path):
    assert PROBE in Bundle(path)
