import csv
import io
import json

import msgspec
import pytest

import utterly
from tests.bundles import random_call_bundle, random_calls
from tests.ticket_bundles import random_ticket_bundle, random_tickets
from utterly.result_files.reading import read_results
from utterly.result_files.records import StoredUtterance, Wanted

LABELS = ("billing; late", "-delivery", "Café")
FORMS = ("out.jsonl", "out.jsonl.gz", "out.csv", "out.csv.gz", "out.parquet", "out.xlsx")


def read(path, **options):
    batches = read_results([path], Wanted(True, True, True), **options)
    results = [result for batch in batches for result in batch.results]
    for own in results:
        said = msgspec.json.encode(own.utterances)
        own.utterances = msgspec.json.decode(said, type=list[StoredUtterance])
    return results


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """The model, a file of calls, and their results."""
    folder = tmp_path_factory.mktemp("calls")
    model = utterly.load(random_call_bundle(folder / "model", call_labels=LABELS).path)
    rows = [
        {
            "id": f"call-{number}",
            "queue": "=sales" if number % 2 else "support",
            "score_nps": "high",
            "utterances": [
                {"speaker": said.speaker, "text": said.text, "start_ms": 10 * turn}
                for turn, said in enumerate(call.utterances)
            ],
        }
        for number, call in enumerate(random_calls([1, 4, 2, 1, 3] * 4))
    ]
    (folder / "calls.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return model, folder / "calls.jsonl", model.analyze(rows)


@pytest.mark.parametrize(
    ("name", "rows"), [*((form, None) for form in FORMS), ("out.csv", "utterances")]
)
def test_every_form_gives_back_the_results_of_calls(calls, tmp_path, name, rows):
    model, file, expected = calls
    utterly.analyze_files(model, file, tmp_path / name, rows=rows)

    found = read(tmp_path / name, labels=LABELS)

    assert len({result.labels for result in expected}) > 2
    for own, result in zip(found, expected, strict=True):
        assert (own.kind, own.id, own.model) == ("calls", result.id, model.bundle.id)
        assert own.labels == result.labels
        assert own.fields == result.fields
        heard = {label for said in result.utterances for label in said.labels}
        assert sorted(own.utterance_labels) == sorted(heard)
        if rows is None:
            assert own.score == pytest.approx(max(result.scores.values()), abs=1e-6)
            assert own.tokens == result.tokens
        if rows or ".jsonl" in name or ".parquet" in name:
            assert [(u.speaker, u.text, u.labels) for u in own.utterances] == [
                (u.speaker, u.text, u.labels) for u in result.utterances
            ]


def test_every_form_gives_back_the_results_of_tickets(tmp_path):
    model = utterly.load(random_ticket_bundle(tmp_path / "model", inputs="text").path)
    rows = [{"id": own.id, "text": own.text} for own in random_tickets([3, 9, 20, 5])]
    (tmp_path / "in.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    for name in FORMS:
        utterly.route_files(model, tmp_path / "in.jsonl", tmp_path / name)
        for own, result in zip(read(tmp_path / name), model.route(rows), strict=True):
            assert (own.kind, own.id, own.text) == ("tickets", result.id, result.text)
            assert own.labels == (result.topics[0].label,)
            assert own.score == pytest.approx(result.topics[0].score, abs=1e-6)


@pytest.mark.parametrize("label", ["plain", "a}b", "{", "},", '"scores":{'])
@pytest.mark.parametrize("order", [list, sorted, reversed])
def test_cutting_the_scores_out_of_json_changes_nothing(tmp_path, label, order):
    text = 'I saw "utterances":[ and ,"scores":{ but no }'
    said = {"speaker": "a", "text": text, "labels": [label], "scores": {label: 0.9}, "end_ms": 5}
    result = {"id": 1, "scores": {label: 0.7}, "fields": {"scores": "high"}}
    result |= {"utterances": [said, said], "model": "m", "labels": [label]}
    line = {key: result[key] for key in order(result)}
    (tmp_path / "out.jsonl").write_text(json.dumps(line, separators=(",", ":")))

    (found,) = read(tmp_path / "out.jsonl")

    assert (found.labels, found.score, found.model) == ((label,), 0.7, "m")
    assert found.fields == result["fields"]
    assert [(own.text, own.labels) for own in found.utterances] == [(text, (label,))] * 2


def test_a_line_that_is_cut_anywhere_is_refused_even_if_another_follows_at_once(tmp_path):
    said = {"speaker": "a", "text": "b", "labels": [], "scores": {"c": 0.5}}
    result = {"id": 1, "scores": {"d": 0.5}, "utterances": [said, said]}
    line = json.dumps(result, separators=(",", ":"))
    for end in range(1, len(line) + 1):
        (tmp_path / "out.jsonl").write_text(f"{line}\n{line[:end]}{line}\n")
        with pytest.raises(utterly.InputError, match="line 2: not"):
            read(tmp_path / "out.jsonl")


def test_parquet_gives_back_dates_and_times(calls, tmp_path):
    own = {"on": "2024-03-04", "at": "2024-03-04T09:30:00", "utc": "2024-03-04T09:30:00+00:00"}
    rows = [own | {"paid": True, "n": 3}, {}]
    said = {"utterances": [{"speaker": "customer", "text": "hello"}]}
    (tmp_path / "in.jsonl").write_text("".join(f"{json.dumps(row | said)}\n" for row in rows))
    utterly.analyze_files(calls[0], tmp_path / "in.jsonl", tmp_path / "out.parquet")

    found = [result.fields for result in read(tmp_path / "out.parquet")]

    assert found == [rows[0], dict.fromkeys(rows[0])]


def test_csv_that_a_german_excel_saved_and_cat_joined(calls, tmp_path):
    model, file, _ = calls
    utterly.analyze_files(model, file, tmp_path / "out.csv")
    header, *rows = csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    for row in rows:
        row[:] = (cell.replace("0.", "0,") for cell in row)
        row[header.index("unfamiliar")] = "WAHR"
    csv.writer(saved := io.StringIO(), delimiter=";").writerows([header, *rows, [""] * 5] * 2)
    (tmp_path / "saved.csv").write_bytes(saved.getvalue().encode("cp1252"))

    with pytest.raises(utterly.InputError, match="--encoding"):
        read(tmp_path / "saved.csv")
    found, written = read(tmp_path / "saved.csv", encoding="cp1252"), read(tmp_path / "out.csv")

    assert [(own.labels, own.score) for own in found] == 2 * [
        (own.labels, own.score) for own in written
    ]
    assert all(own.unfamiliar for own in found)


def test_columns_may_be_moved_and_in_capitals(calls, tmp_path):
    model, file, _ = calls
    utterly.analyze_files(model, file, tmp_path / "out.csv")
    header, *rows = csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    with (tmp_path / "moved.csv").open("w", newline="") as moved:
        csv.writer(moved).writerows(row[::-1] for row in [list(map(str.upper, header)), *rows])

    found, written = (read(tmp_path / name, labels=LABELS) for name in ("moved.csv", "out.csv"))

    assert [(own.id, own.score) for own in found] == [(own.id, own.score) for own in written]


def test_what_is_not_whole_results_is_refused(calls, tmp_path):
    model, file, _ = calls

    def refusal(path):
        with pytest.raises(utterly.InputError) as caught:
            read(path)
        return str(caught.value)

    assert "line 1: not a result of analyze or route" in refusal(file)
    for name in ("out.jsonl", "out.csv", "out.parquet", "out.xlsx"):
        utterly.analyze_files(model, file, path := tmp_path / name)
        path.write_bytes(path.read_bytes()[:-40])
        assert any(cause in refusal(path) for cause in ("cut short", "damaged", "cells under"))
    utterly.analyze_files(model, file, path := tmp_path / "turns.csv", rows="utterances")
    header, *lines = path.read_text().splitlines()
    path.write_text("\n".join([header, *reversed(lines)]))
    assert "line 2: a call's rows are not all together" in refusal(path)
    path.write_text(header)
    assert "there are no results" in refusal(path)
