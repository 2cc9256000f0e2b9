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
    "id,subject,age,plan,label\n1,Late,31,pro,delivery\n2,Bill,9,,billing\n3,Lost,4,free,delivery\n"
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
        "age": {"type": "continuous", "missing": 0},
        "plan": {"type": "ignored, as fewer than 3 tickets have it", "missing": 1},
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


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("sender,timestamp,message\nkim,1,Hello\n", "calls"),
        ("role,content\nuser,Hello\n", "calls"),
        ("start\tend\ttext\n0\t900\tHello\n", "calls"),
        ('id,text\n1,"Agent: Hello\nCustomer: Hi"\n', "calls"),
        ("thread_id,from,subject,body\n1,kim,Late,Hello\n", "calls"),
        ('{"id": 1, "data": {"log": [{"author": "kim", "text": "Hello"}]}}', "calls"),
        ('{"monologues": [{"speaker": 0, "elements": [{"value": "Hello"}]}]}', "calls"),
        ('id,text\n1,"Name: Kim\nTown: Leeds"\n', "tickets"),
        ("conversation_id,subject,body\n1,Late,Hello\n", "tickets"),
        ('{"id": 1, "data": {"text": "Hello"}}', "tickets"),
        ('{"data": [{"id": 1, "text": "Hello", "created_at": 5}]}', "tickets"),
        ('{"issues": [{"key": "K-1", "fields": {"summary": "Late"}}]}', "tickets"),
    ],
)
def test_a_file_is_of_the_kind_that_reads_it(run, content, kind):
    status, out, _ = run("check data --json", data=content)
    assert (status, [own["kind"] for own in json.loads(out)["inputs"]]) == (0, [kind])


def test_what_check_calls_tickets_is_not_read_as_calls(run):
    status, _, err = run("check data --kind calls", data="id,subject,body\n1,Late,Hello\n")
    assert (status, "these are tickets" in err) == (1, True)


TALK = [{"by": {"role": "rep"}, "said": "Good day to you", "at": 1.5}, {"said": "It is late"}]


@pytest.mark.parametrize(
    ("content", "hint", "found"),
    [
        ({"log": TALK}, "list of turns is log, with the text in said", {"utterances": 2}),
        (
            {"items": [{"ref_id": 1, "log": TALK}, {"ref_id": 2, "log": TALK}]},
            "is items[].log",
            {"count": 2, "speakers": {"agent": 2, "unknown": 2}, "repeated_ids": 0},
        ),
        (
            {"text": "a b c d e f", "bits": [{"w": w, "spk": int(w < "d")} for w in "abcdef"]},
            "list of words is bits",
            {"utterances": 2},
        ),
        ({"cases": [{"ref_id": 1, "gist": "It is late"}]}, "--mapping", {"kind": "tickets"}),
    ],
)
def test_unknown_json_is_refused_with_a_mapping_that_reads_it(run, content, hint, found):
    status, mapping, err = run("check data", data=json.dumps(content))
    assert (status, hint in err, "late" in err + mapping) == (1, True, False)
    status, out, _ = run("check data --mapping own --json", own=mapping)
    assert status == 0
    assert found.items() <= json.loads(out)["inputs"][0].items()


def test_a_flag_needs_only_one_file_that_uses_it(run):
    files = {"a": "who,said\nagent,Hello\n", "b": "Agent: Hello"}
    assert run("check a b --text-column said --kind calls", **files)[0] == 0
