import json

import utterly
from tests.ticket_bundles import EXAMPLE_TICKETS
from utterly.cli import main
from utterly.starters import starter

STARTER = starter("tickets")


def printed(capsys, *words):
    assert main([*map(str, words), "--json", "--engine", "onnx"]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_it_is_small_and_carries_its_datas_credit():
    assert sum(file.stat().st_size for file in STARTER.iterdir()) <= 10_000_000
    card = (STARTER / "README.md").read_text(encoding="utf-8")
    assert "individual mozilla.org contributors" in card
    assert "CC BY-SA 3.0 or later" in card


def test_it_routes_the_examples(capsys):
    results = printed(capsys, "route", EXAMPLE_TICKETS)
    topics = [[topic["label"] for topic in result["topics"]] for result in results]
    assert [own[0] for own in topics[:3]] == ["bookmarks", "sync", "fix-problems"]
    assert "privacy-and-security" in topics[3]
    assert "bookmarks" in results[0]["keywords"]


def test_a_word_that_it_never_saw_is_read_by_its_subwords():
    model = utterly.load(STARTER, "onnx")
    assert "bookmarkks" not in model.vectors.words
    typo, nonsense = model.route([{"text": f"Lost my {w}"} for w in ("bookmarkks", "zqxjvw")])
    assert typo.topics[0].label == "bookmarks" != nonsense.topics[0].label


def test_it_beats_tf_idf_with_calibrated_scores(data_dir, capsys):
    (score,) = printed(capsys, "eval", data_dir / "firefox" / "test.csv.gz", "--model", STARTER)
    assert score["top3"] > 86.5
    assert score["calibration_error"] < 4
