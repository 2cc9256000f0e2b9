"""Bundles that a release wrote must open in every later one, and answer as they did.

Never write those in tests/pinned again: a change that fails here needs a new format version.
"""

import json
from pathlib import Path

import pytest

import utterly
from utterly_runtime.text.hashing import KEY_VARIABLE
from utterly_runtime.tickets.records import as_tickets

PINNED = Path(__file__).parents[1] / "pinned"
TICKETS = [
    {
        "id": 1,
        "text": "My invoice\nI\u2019d paid $40 on March 5, please refund it",
        "features": {"age": 31, "plan": "free"},
    },
    {
        "id": "typos",
        "text": "the curier lost my parcell at the caféteria",
        "features": {"plan": "Team"},
    },
    {
        "id": "parts",
        "text": "hello " * 510 + "tracking " * 30,
        "features": {"age": "200", "plan": "unseen"},
    },
    {"id": "empty", "text": ""},
    {"id": "from format 3", "text": "发票invoice请打13812345678"},
]


@pytest.mark.parametrize("engine", ["onnx", "torch"])
@pytest.mark.parametrize(
    "name", ["tickets-format-1", "hashed-tickets-format-1", "tickets-format-3"]
)
def test_a_bundle_gives_its_pinned_results(name, engine, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "the pinned bundle's key")
    model = utterly.load(PINNED / name, engine)
    tolerance = 1e-5 if model.engine.precision == "fp32" else 5e-3
    answers = PINNED / f"{name.removeprefix('hashed-')}.json"
    expected = json.loads(answers.read_text(encoding="utf-8"))[name]
    results = model.route_each(as_tickets(TICKETS[: len(expected)]))
    for result, pinned in zip(results, expected, strict=True):
        if pinned["id"] == "empty":
            assert str(result) == "tickets[3]: the ticket has no words"
            continue
        assert result.unfamiliar is pinned.get("unfamiliar")
        assert (result.id, result.text[:80]) == (pinned["id"], pinned["text"])
        assert [topic.to_dict() for topic in result.topics] == [
            topic | {"score": pytest.approx(topic["score"], abs=tolerance)}
            for topic in pinned["topics"]
        ]
        if engine == "onnx":  # in fp16, words of near-equal attention may swap
            assert list(result.keywords) == pinned["keywords"]
