import json
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from sklearn.metrics import f1_score

import utterly
from tests.bundles import random_call_bundle, random_calls
from tests.ticket_bundles import random_ticket_bundle, random_tickets
from utterly.cli import main
from utterly.comparison.bootstrap import f1_intervals


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    bundles = (random_call_bundle(tmp_path_factory.mktemp("m"), seed=seed) for seed in (0, 1))
    return [utterly.load(bundle.path) for bundle in bundles]


@pytest.fixture(scope="module")
def calls(models):
    """Their true labels are the first model's."""
    calls = random_calls([1, 2, 3] * 15)
    return [
        replace(
            call,
            labels=result.labels,
            utterances=tuple(
                replace(said, labels=own.labels)
                for said, own in zip(call.utterances, result.utterances, strict=True)
            ),
        )
        for call, result in zip(calls, models[0].analyze(calls), strict=True)
    ]


def test_the_figures_are_those_of_each_model_alone(models, calls):
    found = utterly.compare_models(*models, calls)

    assert (found.old, found.new) == tuple(model.bundle.id for model in models)
    for level, score in utterly.evaluate(models[1], calls).levels.items():
        f1 = found.levels[level].macro_f1
        assert (f1.old, f1.new) == (100, score.macro_f1)
        assert f1.interval[0] < score.macro_f1 - 100 < f1.interval[1] < 0
    pairs = list(zip(*(model.analyze(calls) for model in models), strict=True))
    changed = [old.id for old, new in pairs if old.labels != new.labels]
    whole = found.levels["calls"]
    assert [(own.id, own.verdict) for own in whole.changes] == [(id, "worse") for id in changed]
    assert whole.agreement == pytest.approx(100 - 100 * len(changed) / len(calls))
    for label, own in whole.labels.items():
        assert own.gained == sum(
            label in new.labels and label not in old.labels for old, new in pairs
        )
        assert own.new == own.old + own.gained - own.lost
    assert [(own.id, own.turn) for own in found.levels["utterances"].changes] == [
        (old.id, turn)
        for old, new in pairs
        for turn, (a, b) in enumerate(zip(old.utterances, new.utterances, strict=True), 1)
        if a.labels != b.labels
    ]


def test_the_exit_status_is_the_gates(models, calls, tmp_path, capsys):
    right, wrong = (str(model.bundle.path) for model in models)

    def status(old, new, records, *flags):
        (file := tmp_path / "calls.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(records))
        return main(["compare", old, new, str(file), *flags])

    assert status(right, wrong, calls, "--json") == 3
    assert "macro-F1 of calls" in json.loads(capsys.readouterr().out)["failures"][0]
    assert status(wrong, right, calls, "--max-loss", "0") == 0
    assert status(wrong, right, calls[:10], "--max-loss", "0") == 3
    unlabelled = random_calls([2] * 10)
    assert status(right, wrong, unlabelled) == 0
    assert status(right, wrong, unlabelled, "--min-agreement", "95") == 3
    assert status(right, right, unlabelled, "--min-agreement", "100") == 0
    assert status(right, wrong, unlabelled, "--max-loss", "1") == 1


def test_the_interval_is_a_plain_bootstraps_over_whole_calls():
    random = np.random.default_rng(1)
    true = random.integers(3, size=300)
    old, new = (np.where(random.random(300) < p, true, (true + 1) % 3) for p in (0.8, 0.7))
    rows = [((str(t),), (str(o),), (str(n),)) for t, o, n in zip(true, old, new, strict=True)]

    macro, micro = f1_intervals([row] for row in rows)

    def plain(at):
        old_f1, new_f1 = (f1_score(true[at], own[at], average="macro") for own in (old, new))
        return 100 * (new_f1 - old_f1)

    differences = [plain(random.integers(300, size=300)) for _ in range(300)]
    middle, spread = np.mean(differences), 1.96 * np.std(differences)
    assert macro == pytest.approx((middle - spread, middle + spread), abs=1)
    gains = 100 * ((new == true).astype(float) - (old == true))
    error = 1.96 * gains.std() / 300**0.5
    assert micro == pytest.approx((gains.mean() - error, gains.mean() + error), abs=0.6)
    # Ten utterances that go together say no more than one.
    assert f1_intervals([row] * 10 for row in rows)[0] == pytest.approx(macro, abs=0.5)


def test_agreeing_on_a_few_records_does_not_make_models_surely_equal():
    for records in (30, 3000):
        _, micro = f1_intervals([((str(n % 3),),) * 3] for n in range(records))
        assert micro == pytest.approx((-300 / records, 300 / records))  # the rule of three


def test_the_page_quotes_text_as_text_and_masks_cards(models, tmp_path):
    card = "<script>my card is 4111 1111 1111 1111"
    calls = [
        replace(call, utterances=(replace(call.utterances[0], text=card), *call.utterances[1:]))
        for call in random_calls([2] * 10)
    ]

    utterly.compare_models(*models, calls, report=tmp_path / "page.html")

    page = (tmp_path / "page.html").read_text()
    assert "&lt;script&gt;my card is" in page
    assert "<script" not in page
    assert "4111" not in page


def test_tickets_are_compared_by_their_first_topic(models, tmp_path):
    old, new = (
        utterly.load(random_ticket_bundle(tmp_path / str(seed), seed=seed).path) for seed in (0, 1)
    )
    tickets = random_tickets(list(range(2, 42)))
    firsts = [result.topics[0].label for result in new.route(tickets)]
    tickets = [
        replace(own, label=first.upper()) for own, first in zip(tickets, firsts, strict=True)
    ]

    found = utterly.compare_models(old, new, tickets, report=tmp_path / "page.html")

    (level,) = found.levels.values()
    assert level.agreement < 100 == level.micro_f1.new
    assert level.micro_f1.old == pytest.approx(utterly.evaluate(old, tickets).top1)
    assert "Made better" in (tmp_path / "page.html").read_text()
    with pytest.raises(utterly.InputError, match="two of one kind"):
        utterly.compare_models(old, models[0], tickets)
