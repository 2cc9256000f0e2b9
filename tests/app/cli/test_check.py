import json

import pytest

from tests.bundles import random_call_bundle
from utterly.cli import main

TRAIN = (
    "call_id,speaker,text,labels,call_labels\n"
    "a,Agent,Hello there,greeting,billing\na,spk_1,My bill is wrong,,billing\n"
    "b,agent,Bye,,\nc,agent,bye,,\n"
)
TICKETS = (
    "id,subject,age,plan,label\n"
    "1,Late,31,pro,delivery\n2,Bill,,pro,billing\n3,Lost,4,free,delivery\n"
)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command, **files):
        for name, content in files.items():
            (tmp_path / name).write_text(content)
        return main(command.split()), *capsys.readouterr()

    return run


def test_calls_are_counted_and_compared_between_splits(run):
    test = "AGENT: hello  there\nCustomer: my bill is wrong\n"
    status, out, _ = run("check train test --json", train=TRAIN, test=test)
    found = json.loads(out)
    train = found["inputs"][0]
    assert (status, train["formats"], train["count"], train["utterances"]) == (0, {"csv": 3}, 3, 4)
    assert train["speakers"] == {"agent": 3, "spk_1": 1}
    assert (train["call_labels"], train["utterance_labels"]) == ({"billing": 1}, {"greeting": 1})
    assert train["lengths"]["words_a_call"] == {"least": 1, "median": 1, "p95": 6, "most": 6}
    assert train["repeated_texts"] == 1
    assert found["duplicates"] == [
        {
            "between": ["train", "test"],
            "texts": 1,
            "ids": 0,
            "examples": [["train, line 2", "test"]],
        }
    ]
    lines = [line.split() for line in run("check train test")[1].splitlines()]
    assert ["agent", "3", "75.0%"] in lines
    assert ["train", "test", "train,", "line", "2", "1", "0"] in lines


def test_tickets_show_their_labels_and_feature_types(run):
    (found,) = json.loads(run("check tickets --json", tickets=TICKETS)[1])["inputs"]
    assert (found["kind"], found["labels"]) == ("tickets", {"delivery": 2, "billing": 1})
    assert found["features"] == {
        "age": {"type": "continuous", "missing": 1},
        "plan": {"type": "categorical, 1 values", "missing": 0},
    }


def test_all_that_training_would_stop_at_is_reported(run):
    rows = "".join(f"a,{age}\n" for age in [*range(20), "old"])
    status, out, err = run("check tickets", tickets=f"text,age\n{rows}b,1,2\n")
    assert status == 3
    assert "tickets: 21 tickets (csv)\n20 with an earlier one's text; no labels." in out
    assert "line 22: feature 'age' is not a number" in err
    assert "line 23: 3 cells" in err


def test_the_commands_share_their_input_flags(run, tmp_path):
    random_call_bundle(tmp_path / "model")
    flags = "calls --format tsv --text-column said --speaker-column wer --roles 0=agent --json"
    files = {"calls": "wer\tsaid\tstart\n0\thello\t2\n", "labels": "id,label\ncalls,billing\n"}
    result = json.loads(run(f"analyze {flags} --model model", **files)[1])
    assert {"speaker": "agent", "start_ms": 2000}.items() <= result["utterances"][0].items()
    replayed = json.loads(run(f"replay {flags} --model model")[1].splitlines()[-1])
    assert (replayed["id"], replayed["labels"]) == ("calls", result["labels"])
    scores = json.loads(run(f"eval {flags} --labels labels --model model")[1])
    assert scores["calls"]["labels"]["billing"]["support"] == 1
    assert json.loads(run(f"check {flags} --labels labels")[1])["inputs"][0]["labelled_calls"] == 1
    assert "no use with calls" in run(f"eval {flags} --features labels --model model")[2]
