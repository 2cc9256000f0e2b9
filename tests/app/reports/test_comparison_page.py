"""The page of a comparison, as headless Chromium lays it out on a phone."""

from dataclasses import replace

import utterly
from tests.bundles import random_call_bundle, random_calls


def test_a_phone_shows_each_change_with_its_text_and_both_models_scores(browser, tmp_path):
    models = [
        utterly.load(random_call_bundle(tmp_path / str(seed), seed=seed).path) for seed in (0, 1)
    ]
    calls = random_calls([3] * 5)
    olds, news = (model.analyze(calls) for model in models)
    calls = [replace(call, labels=old.labels) for call, old in zip(calls, olds, strict=True)]
    expected = {}
    for old, new in zip(olds, news, strict=True):
        turns = enumerate(zip(old.utterances, new.utterances, strict=True), 1)
        rows = {f"{old.id}, utterance {turn}": (a.text, a, b) for turn, (a, b) in turns}
        rows[str(old.id)] = (" / ".join(said.text for said in old.utterances), old, new)
        expected |= {name: own for name, own in rows.items() if own[1].labels != own[2].labels}

    utterly.compare_models(*models, calls, report=tmp_path / "page.html")

    page = browser.new_page(viewport={"width": 360, "height": 700})
    page.goto((tmp_path / "page.html").as_uri(), timeout=180_000)
    shown = page.locator("tr:has(.said)").evaluate_all(
        """rows => rows.map(row => [
            Math.max(...[...row.cells].map(cell => cell.getBoundingClientRect().right)),
            ...[...row.cells].map(cell => cell.textContent),
        ])"""
    )
    assert sorted(row[1] for row in shown) == sorted(expected)
    assert {"utterance" in name for name in expected} == {True, False}
    for right, name, said, *chips in shown:
        text, *results = expected[name]
        assert right <= 360
        assert said.endswith(text)
        assert chips[:2] == [
            "".join(f"{label}{own.scores[label]:.2f}" for label in sorted(own.labels)) or "no label"
            for own in results
        ]
