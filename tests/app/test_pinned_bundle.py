"""Bundles that users have must keep their results. Never write these again: add another."""

import json
from pathlib import Path

import pytest

import utterly
from utterly_runtime.bundle import Bundle
from utterly_runtime.profile import Profile

PINNED = Path(__file__).parents[1] / "pinned"


@pytest.mark.parametrize(
    ("engine", "tolerance"), [("onnx", 1e-5), ("onnx-int8", 0.03), ("torch", 5e-3)]
)
@pytest.mark.parametrize("name", ["calls-format-1", "calls-format-2", "calls-format-3"])
def test_a_bundle_gives_the_results_that_it_first_gave(name, engine, tolerance):
    cases = list(map(json.loads, (PINNED / f"{name}.jsonl").read_text().splitlines()))
    results = utterly.load(PINNED / name, engine).analyze(c["call"] for c in cases)
    for case, result in zip(cases, results, strict=True):
        pinned, now = case["result"], result.to_dict()
        assert now["unfamiliar"] is pinned.get("unfamiliar")
        for old, new in zip(
            (pinned, *pinned["utterances"]), (now, *now["utterances"]), strict=True
        ):
            assert new["scores"] == pytest.approx(old["scores"], abs=tolerance)
            fields = old.keys() - {"scores", "utterances"}
            assert {key: new[key] for key in fields} == {key: old[key] for key in fields}


@pytest.mark.parametrize(
    ("name", "labels", "unfamiliar"),
    [("calls-format-3", [0.4, 0.4, 0.2], 0.4), ("tickets-format-3", [0.75, 0.25, 0, 0], 0.25)],
)
def test_a_bundle_keeps_its_profile(name, labels, unfamiliar):
    profile = Profile.from_bundle(Bundle(PINNED / name))
    assert profile.shares("label").tolist() == labels
    assert profile.shares("unfamiliar").tolist() == [unfamiliar]
