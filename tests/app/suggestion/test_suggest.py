"""Picking records, with the real default teacher and the starter models."""

from dataclasses import replace

import numpy as np
import pytest

import utterly
from tests.labelled_calls import write_calls
from tests.plain_requests import open_teacher, request_calls
from utterly.cli import main
from utterly_models.calls.labels import Task
from utterly_models.suggestion.coverage import pick_unsure
from utterly_models.suggestion.label_errors import Labelled, rank_labels
from utterly_models.teachers.encoder import Encoder

GROUPS = 4


@pytest.fixture(scope="module")
def teacher():
    """Opened once."""
    encoder = open_teacher()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Encoder, "load", lambda source, device: encoder)
        yield


def embedded(texts, what):
    """Each text is a number, and its remainder says which group it is near."""
    numbers = np.array(texts, int)
    noise = np.random.default_rng(0).normal(0, 0.05, (100, 16))[numbers]
    return (np.eye(16)[numbers % GROUPS] + noise).astype(np.float32)


def test_picks_are_unsure_and_unlike_each_other_and_the_labelled_ones():
    texts = list(map(str, range(80)))
    doubts = np.array([0.9, 0.6, 0.6, 0.01] * 20, np.float32)
    assert sorted(at % GROUPS for at in pick_unsure(texts, doubts, [], 3, embedded, 0)) == [0, 1, 2]
    picked = pick_unsure(texts, doubts, ["80", "84"], 2, embedded, 0)
    assert sorted(at % GROUPS for at in picked) == [1, 2]


@pytest.mark.parametrize("multi_class", [True, False])
def test_wrong_labels_are_found_though_the_model_has_learnt_them(multi_class):
    labels = [str((at + (at in (5, 42))) % GROUPS) for at in range(80)]
    records = [Labelled(str(at), (own,), {own: 1.0}) for at, own in enumerate(labels)]
    ranked = rank_labels(records, Task(tuple("0123"), multi_class), embedded, 0)
    assert {own.position for own in ranked[:2]} == {5, 42}


def test_a_wrong_label_comes_first_and_no_record_is_asked_about_twice(teacher):
    rows = [(call.labels[0], call.utterances[1].text) for call in request_calls(60)]
    labelled = [utterly.Ticket(text, label=label) for label, text in rows]
    wrong = utterly.Ticket("my parcel is still not here", id="wrong", label="login")
    others = [
        utterly.Ticket(text, id=text) for text in ("Tabs crash", "Lost bookmarks", rows[0][1])
    ]
    tickets = [*labelled, wrong, *others, others[0]]
    first, *rest = utterly.suggest(utterly.load(kind="tickets"), tickets, count=3)
    assert (first.id, first.earlier) == ("wrong", ("login",))
    assert first.reason == "likely wrong label, more like: delivery"
    assert {own.id for own in rest} == {"Tabs crash", "Lost bookmarks"}


def test_an_answered_call_is_not_asked_about_again_though_its_card_was_masked(teacher):
    def call(text, labels=None):
        return utterly.Call((utterly.Utterance("customer", text),), labels=labels)

    answered, other = call("it is on card [card number]", ("bank",)), call("is it going to rain")
    calls = [call("it is  on card 4111 1111 1111 1111"), other, answered]
    assert [own.record for own in utterly.suggest(utterly.load(), calls)] == [answered, other]


def test_the_command_writes_each_form_and_keeps_a_persons_file(
    teacher, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    calls = [replace(call, id=None) for call in request_calls(12, labelled=False)]
    write_calls(tmp_path / "calls.jsonl", calls)
    flags = ["suggest", "calls.jsonl", "--model", str(utterly.load().bundle.path), "-n", "4"]
    assert main([*flags, "-o", "suggestions.xlsx", "-o", "tasks.json"]) == 0
    assert {path.suffix for path in tmp_path.iterdir()} == {".jsonl", ".xlsx", ".json", ".xml"}
    assert main(flags) == 1
    assert "suggestions.xlsx exists" in capsys.readouterr().err
