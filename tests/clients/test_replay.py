import json

import pytest

from tests.bundles import random_calls
from utterly.cli import main
from utterly.cli.commands import replay

CALLS = random_calls([9, 4])


def written(path, calls):
    lines = (
        {"id": c.id, "utterances": [{"speaker": u.speaker, "text": u.text} for u in c.utterances]}
        for c in calls
    )
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


@pytest.fixture
def transcript(tmp_path):
    return written(tmp_path / "calls.jsonl", CALLS)


@pytest.fixture
def play(capsys, call_bundle):
    def run(*arguments, status=0):
        where = [] if "--url" in arguments else ["--model", call_bundle.path]
        assert main(["replay", *map(str, [*arguments, *where])]) == status
        return capsys.readouterr()

    return run


@pytest.mark.parametrize("served", [False, True], ids=["in process", "served"])
def test_the_events_add_up_to_the_whole_calls_result(request, play, transcript, call_model, served):
    where = ["--url", request.getfixturevalue("server").grpc] if served else []
    lines = [json.loads(line) for line in play(transcript, "--json", *where).out.splitlines()]
    for expected in call_model.analyze(CALLS):
        *updates, result = (line for line in lines if line["id"] == expected.id)
        numbers = list(range(1, len(expected.utterances) + 1))
        assert [update["heard"] for update in updates] == numbers
        known = {c["id"]: tuple(c["labels"]) for update in updates for c in update["changes"]}
        assert known.get(None, ()) == expected.labels
        assert [known.get(n, ()) for n in numbers] == [u.labels for u in expected.utterances]
        assert result["scores"] == pytest.approx(dict(expected.scores), abs=1e-4)


def test_people_see_each_utterance_with_the_labels_that_it_changed(play, transcript, call_model):
    shown = play(transcript, "--call", "call-1").out
    assert "call-0" not in shown
    assert all(utterance.text in shown for utterance in CALLS[1].utterances)
    (expected,) = call_model.analyze(CALLS[1:])
    assert all(f"+{label}" in shown for u in expected.utterances for label in u.labels)
    ending = shown.partition("At the end: ")[2]
    assert {label for label in expected.scores if label in ending} == set(expected.labels)


def test_the_pace_is_that_of_speech(play, transcript, monkeypatch):
    pauses = []
    monkeypatch.setattr(replay, "sleep", pauses.append)
    play(transcript, "--call", "call-1")
    assert pauses == []
    play(transcript, "--call", "call-1", "--speed", "2")
    assert pauses == pytest.approx([len(u.text.split()) / 5 for u in CALLS[1].utterances[1:]])


def test_a_files_own_times_set_the_pace_and_are_kept(play, tmp_path, monkeypatch):
    pauses, starts = [], [500, 3_500, 3_000, 600_000]
    monkeypatch.setattr(replay, "sleep", pauses.append)
    said = [{"speaker": "agent", "text": "yes", "id": "same", "start_ms": ms} for ms in starts]
    (path := tmp_path / "call.jsonl").write_text(json.dumps({"utterances": said}))
    result = json.loads(play(path, "--json", "--speed", "2").out.splitlines()[-1])
    assert pauses == [1.5, 0, 10]
    assert [(u["id"], u["start_ms"]) for u in result["utterances"]] == [("same", s) for s in starts]


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_text_stays_text(play, tmp_path, flags):
    text = "[bold]x[/bold] \x1b[2J \x9b31m \u202e"
    path = tmp_path / "call.jsonl"
    path.write_text(json.dumps({"id": text, "utterances": [{"speaker": "agent", "text": text}]}))
    shown = play(path, *flags).out
    assert "[bold]x[/bold]" in shown
    assert not set(shown).intersection("\x1b\x9b\u202e")


def test_an_unknown_call_and_a_missing_server_get_one_line(play, transcript, no_server):
    for flags, cause in [(["--call", "7"], "no call with"), (["--url", no_server], "connect")]:
        (line,) = play(transcript, *flags, status=1).err.splitlines()
        assert cause in line
