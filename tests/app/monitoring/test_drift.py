import json

import msgspec
import numpy as np
import pytest

import utterly
from tests.bundles import random_call_bundle, random_calls
from tests.ticket_bundles import random_ticket_bundle, random_tickets
from utterly.cli import main
from utterly.monitoring.copies import add_profile
from utterly.monitoring.profiling import profile_of
from utterly.monitoring.shifts import TOLERANCE, Shift
from utterly_runtime.bundle import CONFIG, Bundle
from utterly_runtime.profile import PROFILE, Profile


def calls(seed, utterances=(1, 2, 3)):
    return random_calls(list(utterances) * 60, seed=seed)


def written(path, records):
    path.write_bytes(msgspec.json.Encoder().encode_lines(records))
    return path


def profiled(bundle, records, path):
    add_profile(utterly.load(bundle.path), records, path)
    return utterly.load(path)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drift")
    return profiled(random_call_bundle(folder / "bare"), calls(0), folder / "model")


@pytest.mark.parametrize(
    ("name", "rows", "unmeasured"),
    [
        ("out.jsonl", None, []),
        ("out.csv", None, []),
        ("out.csv", "utterances", ["score", "length"]),
    ],
)
def test_the_profiles_own_calls_have_its_shares(model, tmp_path, name, rows, unmeasured):
    utterly.analyze_files(
        model, written(tmp_path / "in.jsonl", calls(0)), tmp_path / name, rows=rows
    )

    found = utterly.drift(model, tmp_path / name, tolerance=0)

    assert (found.results, found.drifted, found.unmeasured) == (180, [], unmeasured)
    assert all(own.observed == own.profile for shifts in found.shifts.values() for own in shifts)
    results = model.analyze(calls(0))
    for own in found.shifts["utterance_label"]:
        heard = [any(own.bucket in said.labels for said in call.utterances) for call in results]
        assert own.profile == pytest.approx(100 * np.mean(heard))


def test_the_command_passes_like_calls_and_fails_longer_ones(model, tmp_path, capsys):
    def drift(name, records, bundle=model.bundle.path):
        utterly.analyze_files(model, written(tmp_path / "in.jsonl", records), tmp_path / name)
        capsys.readouterr()
        return main(["drift", str(tmp_path / name), "--model", str(bundle), "--json"])

    assert drift("like.jsonl", calls(1)) == 0
    assert drift("longer.jsonl", calls(1, [6])) == 3
    assert "length" in json.loads(capsys.readouterr().out)["drifted"]
    other = profiled(random_call_bundle(tmp_path / "bare", seed=1), calls(0), tmp_path / "other")
    assert drift("mixed.jsonl", calls(1), other.bundle.path) == 1
    assert f"has results of the model {model.bundle.id}" in capsys.readouterr().err
    assert drift("old.jsonl", calls(1), tmp_path / "bare") == 1
    assert "has no validation profile" in capsys.readouterr().err


def test_tickets_drift_by_their_words(tmp_path):
    bundle = random_ticket_bundle(tmp_path / "bare", inputs="text")
    usual = random_tickets(list(range(3, 33)) * 4)
    model = profiled(bundle, usual, tmp_path / "model")

    def drift(name, tickets):
        rows = [{"text": own.text} for own in tickets]
        utterly.route_files(model, written(tmp_path / "in.jsonl", rows), tmp_path / name)
        return utterly.drift(model, tmp_path / name)

    same = drift("same.csv", usual).shifts
    assert list(same) == ["label", "score", "length"]
    assert all(own.observed == own.profile for shifts in same.values() for own in shifts)
    assert "length" in drift("short.csv", random_tickets([4] * 100)).drifted


@pytest.mark.parametrize("multi_class", [False, True])
def test_edited_thresholds_and_names_are_followed(tmp_path, multi_class):
    bundle = random_call_bundle(tmp_path / "bare", multi_class=multi_class)
    before = Profile.from_bundle(profiled(bundle, calls(0), tmp_path / "model").bundle)
    config = json.loads((tmp_path / "model" / CONFIG).read_text())
    config["settings"]["call_labels"] |= {"names": ["a", "b", "c"], "thresholds": [0.7] * 3}
    (tmp_path / "model" / CONFIG).write_text(json.dumps(config))

    now = Profile.from_bundle(Bundle(tmp_path / "model")).buckets["label"]

    given = [own.labels for own in utterly.load(tmp_path / "model").analyze(calls(0))]
    assert {own.name: own.count for own in now} == {
        n: sum(n in own for own in given) for n in "abc"
    }
    assert [own.count for own in now] != [own.count for own in before.buckets["label"]]


def test_many_labels_share_a_few_buckets_and_no_text_is_kept(model, tmp_path):
    names = tuple(f"label-{number}" for number in range(2000))
    bundle = random_call_bundle(tmp_path, call_labels=names, multi_class=True, utterance_labels=())

    profile = profile_of(utterly.load(bundle.path), calls(0), held_out=False)

    assert list(profile.buckets) == ["label", "length"]
    assert len(buckets := profile.buckets["label"]) == 48
    assert sorted(column for own in buckets for column in own.columns) == list(range(2000))
    assert sum(own.count for own in buckets) == 180
    assert b"parcel" not in model.bundle.read(PROFILE)


@pytest.mark.parametrize(("profile", "batch"), [(10, 10_000), (30, 30), (1000, 1), (1000, 20)])
def test_small_samples_of_the_same_records_seldom_drift(profile, batch):
    random = np.random.default_rng(0)
    before, now = (
        random.multinomial(n, [0.4, 0.3, 0.2, 0.09, 0.01], 1000) for n in (profile, batch)
    )
    alarms = sum(
        any(Shift.of("", a, profile, b, batch).drift > TOLERANCE for a, b in zip(*own, strict=True))
        for own in zip(before.tolist(), now.tolist(), strict=True)
    )
    assert alarms <= 3


def test_the_starter_of_the_results_kind_is_the_default(tmp_path):
    model = utterly.load(kind="tickets", engine="onnx")
    (tmp_path / "in.csv").write_text("text\nMy bookmarks are gone\n")
    utterly.route_files(model, tmp_path / "in.csv", tmp_path / "out.csv")
    assert utterly.drift(None, tmp_path / "out.csv").model == model.bundle.id
