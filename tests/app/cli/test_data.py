import gzip
import hashlib
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from utterly.cli import main
from utterly_models.data import abcd


def conversation(number, *turns):
    """Each turn is a speaker and a text, which for an action is its name."""
    delexed = [
        {"speaker": who, "text": "", "targets": ["", None, text * (who == "action") or None, [], 0]}
        for who, text in turns
    ]
    scenario = {"flow": f"flow{number}", "subflow": "other"}
    return {"convo_id": number, "scenario": scenario, "original": turns, "delexed": delexed}


TURNS = (
    ("action", "before-anyone-spoke"),
    ("customer", "My café order is late"),
    ("action", "pull-up-account"),
    ("action", "ask-the-oracle"),
    ("action", "pull-up-account"),
    ("agent", "It ships today."),
)
SPLITS = {name: [conversation(i, *TURNS)] for i, name in enumerate(("train", "dev", "test"))}
PUBLISHED = gzip.compress(json.dumps(SPLITS).encode())


def convert(tmp_path, content):
    (tmp_path / "abcd.json.gz").write_bytes(content)
    return main(["data", "abcd", str(tmp_path / "abcd.json.gz"), "-o", str(tmp_path / "out")])


def calls_in(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_flows_label_calls_and_actions_label_the_utterance_before_them(tmp_path):
    assert convert(tmp_path, PUBLISHED) == 0
    actions = ["pull-up-account", "ask-the-oracle"]
    utterances = [
        {"speaker": "customer", "text": "My café order is late", "labels": actions},
        {"speaker": "agent", "text": "It ships today.", "labels": []},
    ]
    for i, split in enumerate(("train", "valid", "test")):
        call = {"id": f"abcd-{i}", "utterances": utterances, "labels": [f"flow{i}"]}
        assert calls_in(tmp_path / "out" / f"{split}.jsonl") == [call]


def test_the_published_sample(tmp_path, samples_dir):
    assert convert(tmp_path, (samples_dir / "abcd" / "abcd_sample.json").read_bytes()) == 0
    calls = calls_in(tmp_path / "out" / "train.jsonl")
    assert [len(call["utterances"]) for call in calls] == [25, 19, 19]
    assert calls[0]["utterances"][19]["labels"] == ["enter-details", "notify-team"]
    assert calls[0]["labels"] == ["product_defect"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PUBLISHED[:-20], "is damaged"),
        (b'{"train": [{"convo_id": 1}]}', "missing required field `scenario`"),
        (b"[]", "it must have conversations"),
        (json.dumps([{**SPLITS["dev"][0], "delexed": []}]).encode(), "conversation 1: its orig"),
        (json.dumps([conversation(7, ("action", "alone"))]).encode(), "7: it has no utterances"),
    ],
)
def test_another_file_is_refused_and_nothing_is_written(tmp_path, capsys, content, message):
    assert convert(tmp_path, content) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_without_a_file_it_downloads_and_checks_one(tmp_path, monkeypatch, capsys):
    command = ["data", "abcd", "-o", str(tmp_path / "out")]
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        threading.Thread(target=web.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(abcd, "URL", f"http://127.0.0.1:{web.server_port}/abcd.json.gz")
        assert main(command) == 1
        assert "fetch it, and name the file" in capsys.readouterr().err
        (tmp_path / "abcd.json.gz").write_bytes(PUBLISHED)
        assert main(command) == 1
        assert "wrong checksum" in capsys.readouterr().err
        monkeypatch.setattr(abcd, "SHA256", hashlib.sha256(PUBLISHED).hexdigest())
        assert main(command) == 0
        web.shutdown()
    assert calls_in(tmp_path / "out" / "test.jsonl")[0]["id"] == "abcd-2"
