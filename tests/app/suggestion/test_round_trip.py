"""A corrected file gives training the person's answers, and nothing of the model's."""

import csv
import json
from dataclasses import replace
from xml.etree import ElementTree

import openpyxl
import pytest

import utterly
from tests.labelled_tickets import write_table
from utterly import Call, ReadOptions, Ticket, Utterance
from utterly.suggestion.files import Choices, Suggestion, write

LONG = " ".join(["a long story"] * 4_000)
TEXTS = ("=1+1 is my bill: 10:30, “quoted”", "where is my parcel", LONG, "my login fails")
ANSWERS = ("billing", None, "lost, stolen", None)
CALLS = [
    Call((Utterance("agent", "Hello."), Utterance("customer", text)), f"00{n}")
    for n, text in enumerate(TEXTS)
]
TICKETS = [
    Ticket(text, {"change": "-3", "record_id": "r"}, f"00{n}") for n, text in enumerate(TEXTS)
]


def written(path, records, one_each=True):
    picked = [Suggestion(record, ("guess",), 0.4, "unsure", ("earlier",)) for record in records]
    write(picked, Choices(("billing", 'a "<guess>"'), one_each), "model-id", path, [])
    return path


def by_xlsx(folder, records, answers):
    book = openpyxl.load_workbook(path := written(folder / "a.xlsx", records))
    assert book.active["C1"].value == "label"
    for row, answer in enumerate(answers, 2):
        book.active[f"C{row}"] = answer
    book.save(path)
    return path


def by_csv(folder, records, answers):
    """As Excel saves it in much of Europe."""
    with written(folder / "a.csv", records).open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    with (path := folder / "b.csv").open("w", encoding="utf-8-sig", newline="") as file:
        answered = ([*r[:2], own or " ", *r[3:]] for r, own in zip(rows, answers, strict=True))
        csv.writer(file, delimiter=";").writerows([header, *answered])
    return path


def by_label_studio(folder, records, answers):
    """One task with no answer was skipped, with the guess still ticked, and one never opened."""
    tasks = json.loads(written(folder / "a.json", records).read_text("utf-8"))
    for number, (task, answer) in enumerate(zip(tasks, answers, strict=True), 1):
        (guess,) = task["predictions"][0]["result"]
        result = guess | {"value": {"choices": answer.split("; ")}} if answer else guess
        annotation = {"result": [result], "was_cancelled": not answer}
        task |= {"id": number, "annotations": [annotation] if answer or number < 3 else []}
    (path := folder / "b.json").write_text(json.dumps(tasks))
    return path


def by_label_studio_csv(folder, records, answers):
    """It has a row for each annotation, a task's latest first."""
    tasks = json.loads(written(folder / "a.json", records).read_text("utf-8"))
    added = {"annotation_id": 2, "annotator": 1, "created_at": "2025-01-02", "lead_time": 2.5}
    cells = (json.dumps({"choices": a.split("; ")}) if a and ";" in a else a for a in answers)
    rows = [t["data"] | added | {"id": 9, "label": a} for t, a in zip(tasks, cells, strict=True)]
    rows.insert(1, rows[0] | {"annotation_id": 1, "created_at": "2025-01-01", "label": "older"})
    return write_table(folder / "b.csv", rows)


WAYS = pytest.mark.parametrize("way", [by_xlsx, by_csv, by_label_studio, by_label_studio_csv])


@WAYS
def test_calls_come_back_whole_with_only_the_answers(way, tmp_path):
    calls = utterly.read_calls(way(tmp_path, CALLS, ["billing; b", None, "lost, stolen", "(none)"]))
    assert [(call.id, call.labels, call.utterances) for call in calls] == [
        ("000", ("billing", "b"), CALLS[0].utterances),
        ("002", ("lost, stolen",), CALLS[2].utterances),
        ("003", (), CALLS[3].utterances),
    ]


@WAYS
def test_tickets_come_back_with_their_own_features_and_no_others(way, tmp_path):
    tickets = utterly.read_tickets(way(tmp_path, TICKETS, ANSWERS))
    assert [(own.id, own.label, own.text, own.features) for own in tickets] == [
        ("000", "billing", TEXTS[0], TICKETS[0].features),
        ("002", "lost, stolen", LONG, TICKETS[2].features),
    ]


@WAYS
def test_as_a_table_of_labels_it_changes_only_what_was_answered(way, tmp_path):
    reading = ReadOptions(labels=way(tmp_path, CALLS, ANSWERS))
    turns = [{"speaker": "customer", "text": "hello"}]
    rows = [{"id": call.id, "labels": ["old"], "utterances": turns} for call in CALLS]
    labels = [call.labels for call in utterly.read_calls(rows, reading)]
    assert labels == [("billing",), ("old",), ("lost, stolen",), ("old",)]
    (folder := tmp_path / "tickets").mkdir()
    reading = ReadOptions(labels=way(folder, TICKETS, ANSWERS))
    rows = [{"id": ticket.id, "label": "old", "text": "hello"} for ticket in TICKETS]
    labels = [ticket.label for ticket in utterly.read_tickets(rows, reading)]
    assert labels == ["billing", "old", "lost, stolen", "old"]


@WAYS
def test_flags_for_the_columns_of_other_calls_do_not_apply(way, tmp_path):
    row = {"key": "002", "voice": "customer", "said": "hello", "why": "old"}
    own, answers = write_table(tmp_path / "own.csv", [row]), way(tmp_path, CALLS, ANSWERS)
    reading = ReadOptions(
        id_column="key", speaker_column="voice", text_column="said", call_label_column="why"
    )
    calls = utterly.read_calls([own, answers], reading)
    assert [call.labels for call in calls] == [("old",), ("billing",), ("lost, stolen",)]
    (mended,) = utterly.read_calls(own, replace(reading, labels=answers))
    assert mended.labels == ("lost, stolen",)


@WAYS
def test_flags_for_the_columns_of_other_tickets_do_not_apply(way, tmp_path):
    row = {"key": "002", "wish": "hello", "queue": "old"}
    own, answers = write_table(tmp_path / "own.csv", [row]), way(tmp_path, TICKETS, ANSWERS)
    reading = ReadOptions(id_column="key", text_column="wish", label_column="queue")
    tickets = utterly.read_tickets([own, answers], reading)
    assert [ticket.label for ticket in tickets] == ["old", "billing", "lost, stolen"]
    (mended,) = utterly.read_tickets(own, replace(reading, labels=answers))
    assert mended.label == "lost, stolen"


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv", "a.json"])
def test_a_file_that_nobody_answered_gives_no_labels_and_says_so(name, tmp_path, capsys):
    assert utterly.read_calls(written(tmp_path / name, CALLS)) == []
    assert "has no answers" in capsys.readouterr().err


def test_calls_of_one_id_stay_apart_and_cards_are_masked(tmp_path):
    calls = [Call((Utterance("customer", f"{n}: card 4111 1111 1111 1111"),), 7) for n in "ab"]
    found = utterly.read_calls(by_xlsx(tmp_path, calls, "xy"))
    assert [call.labels for call in found] == [("x",), ("y",)]
    assert "4111" not in str(found)


def test_any_speaker_comes_back_and_no_words_become_one(tmp_path):
    speakers = ("ann", "bob@example.com", "unknown", "agent")
    texts = ("Note: <b>late</b>", "10:30 it is", "Agent: he said", "")
    calls = [Call(tuple(map(Utterance, speakers, texts)), "a"), Call(CALLS[0].utterances[1:], "b")]
    found = utterly.read_calls(by_xlsx(tmp_path, calls, "xy"))
    assert [call.utterances for call in found] == [call.utterances for call in calls]


def test_an_answer_in_another_case_is_no_new_label(tmp_path):
    calls = utterly.read_calls(by_xlsx(tmp_path, CALLS, ["Guess", "new", "NEW", "(None)"]))
    assert [call.labels for call in calls] == [("guess",), ("new",), ("new",), ()]


def test_a_missing_number_is_valid_json(tmp_path):
    path = written(tmp_path / "a.json", [Ticket("hello", {"age": float("nan")})])
    assert json.loads(path.read_text("utf-8"))[0]["data"]["age"] is None


def test_the_interface_offers_every_label_under_the_names_that_the_tasks_use(tmp_path):
    (task, *_) = json.loads(written(tmp_path / "a.json", CALLS, False).read_text("utf-8"))
    view, (guess,) = ElementTree.parse(tmp_path / "a.xml"), task["predictions"][0]["result"]
    choices, text = view.find("Choices"), view.find("Text")
    assert (guess["from_name"], guess["to_name"]) == (choices.get("name"), text.get("name"))
    assert task["data"][text.get("value")[1:]].startswith("agent: Hello.")
    assert [own.get("value") for own in choices] == ["billing", 'a "<guess>"', "(none)"]
