import json
from dataclasses import replace

import pytest

from tests.bundles import random_call_bundle
from tests.labelled_calls import ACTS, TOPICS, labelled_calls, without_utterance_labels, write_calls
from utterly.cli import main
from utterly_models.baseline.calls import score_baseline


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    """Scores a model with random weights."""
    folder = tmp_path_factory.mktemp("baseline")
    labels = {"call_labels": tuple(TOPICS), "utterance_labels": tuple(ACTS)}
    random_call_bundle(folder / "model", multi_class=True, **labels)
    test = write_calls(folder / "test.jsonl", labelled_calls(30, seed=1))
    return ["eval", str(test), "--model", str(folder / "model")]


def test_the_baseline_stands_beside_the_model(command, tmp_path, capsys):
    train = write_calls(tmp_path / "train.jsonl", labelled_calls(150))
    assert main([*command, "--baseline", str(train), "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    for level in ("calls", "utterances"):
        assert scores["baseline"][level]["count"] == scores[level]["count"]
        assert scores["baseline"][level]["macro_f1"] > 95 > 70 > scores[level]["macro_f1"]
    assert main([*command, "--baseline", str(train), "--valid", str(train)]) == 0
    table = capsys.readouterr().out
    assert "(TF-IDF: macro-F1 100.0, micro-F1 100.0)" in table
    assert "TF-IDF F1" in table


def test_it_learns_from_the_training_data_alone():
    train = labelled_calls(60)
    topics = list(TOPICS)
    shifted = [replace(call, labels=(topics[(call.id + 1) % 3],)) for call in train]
    assert score_baseline("calls", train, train, shifted).macro_f1 == 0


@pytest.mark.parametrize("shift", [-1, 1])
def test_an_utterance_is_told_by_its_neighbours_in_its_own_call(shift):
    def moved(call):
        said = call.utterances
        labels = [said[i + shift].labels if 0 <= i + shift < 3 else () for i in range(3)]
        pairs = zip(said, labels, strict=True)
        return replace(call, utterances=tuple(replace(u, labels=own) for u, own in pairs))

    splits = ([moved(call) for call in labelled_calls(150, seed=seed)] for seed in range(3))
    assert score_baseline("utterances", *splits).macro_f1 > 95


@pytest.mark.parametrize(
    ("flag", "calls", "message"),
    [
        ("--valid", labelled_calls(9), "add --baseline TRAIN"),
        ("--baseline", labelled_calls(1), "add --valid"),
        ("--baseline", list(map(without_utterance_labels, labelled_calls(30))), "its utterances"),
    ],
)
def test_a_mistake_is_named(command, tmp_path, capsys, flag, calls, message):
    assert main([*command, flag, str(write_calls(tmp_path / "d.jsonl", calls))]) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
