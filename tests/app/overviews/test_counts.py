import pandas as pd
import pytest

import utterly
from tests.dated_results import CARD, ZONE, call, frame_of, weeks_of_calls, write
from utterly.cli import main
from utterly.examples import example_calls, example_tickets
from utterly.overviews import counting


@pytest.fixture
def overview(tmp_path):
    return lambda results, **options: utterly.overview(write(tmp_path / "r", results), **options)


def test_the_counts_are_those_of_pandas(tmp_path, capsys):
    results, csv, xlsx = weeks_of_calls(), tmp_path / "counts.csv", tmp_path / "counts.xlsx"
    words = [write(tmp_path / "r.jsonl", results), "-o", csv, "-o", xlsx, "--by", "Queue"]
    assert main(["overview", *map(str, words), "--timezone", ZONE]) == 0
    assert "With no readable date, and so in no week: 30 calls." in capsys.readouterr().err
    frame = frame_of(results)
    labels = list(frame.columns[:-2])
    groups = {("", "", ""): frame}
    groups |= {("", "", week): own for week, own in frame.groupby("week")}
    groups |= {("Queue", queue, ""): own for queue, own in frame.groupby("queue")}
    expected = {
        (*group, label): (own[label].sum(), own[label].count(), pytest.approx(own[label].mean()))
        for group, own in groups.items()
        for label in labels
    }
    sheet = pd.read_excel(xlsx).assign(first_day=lambda own: own.first_day.dt.strftime("%F"))
    assert "'=1+1" in csv.read_text()
    for table in (sheet, pd.read_csv(csv).replace("'=1+1", "=1+1")):
        keyed = table.fillna(dict.fromkeys(["split", "value", "first_day"], ""))
        keyed = keyed.set_index(["split", "value", "first_day", "label"])
        assert (
            dict(
                zip(keyed.index, map(tuple, keyed[["count", "total", "share"]].values), strict=True)
            )
            == expected
        )
        assert set(table.first_day[table.partial == 1]) == {"2024-01-15", "2024-03-11"}


@pytest.mark.parametrize("kind", ["calls", "tickets"])
def test_every_form_of_results_gives_the_same_counts(tmp_path, kind):
    model, records = utterly.load(engine="onnx", kind=kind), []
    for number, own in enumerate(example_calls() if kind == "calls" else example_tickets()):
        said = [{"speaker": u.speaker, "text": u.text} for u in getattr(own, "utterances", ())]
        content = {"utterances": said} if said else {"text": own.text}
        records.append({**content, "date": f"2024-03-0{number + 1}T10:00:00Z", "team": number % 2})
    label, rows = utterly.analyze_files if kind == "calls" else utterly.route_files, []
    for suffix in ("jsonl", "csv", "xlsx", "parquet"):
        label(model, write(tmp_path / "in.jsonl", records), out := tmp_path / f"out.{suffix}")
        summary = utterly.overview(out, tmp_path / "page.html", by="team")
        assert [own.counts.total for own in summary.periods] == [1] * len(records)
        assert {value for value, _ in summary.splits["team"]} == {"0", "1"}
        rows.append(list(summary.rows()))
    assert rows[1:] == rows[:1] * 3


def test_a_week_of_working_days_is_whole_and_a_stray_date_is_in_none(overview):
    days = [f"2024-03-{day:02}" for day in range(5, 30) if day % 7 not in (2, 3)] * 10
    summary = overview([call({"date": day}) for day in [*days, "2042-03-05", "2004-03-05"]])
    weeks = [(own.first.day, own.counts.total, own.partial) for own in summary.periods]
    assert weeks == [(4, 40, True), (11, 50, False), (18, 50, False), (25, 50, False)]
    assert summary.notes == ["Dated far from all the rest, and so in no week: 2 calls."]
    months = overview([call({"date": day}) for day in ("2023-12-01", "2024-02-28")], period="month")
    assert [(str(own.last), own.counts.total) for own in months.periods] == [
        ("2023-12-31", 1),
        ("2024-01-31", 0),
        ("2024-02-29", 1),
    ]


def test_a_time_zone_that_moves_nothing_is_said(overview):
    def notes(date):
        return overview([call({"date": date})], timezone="Asia/Tokyo").notes

    assert notes("2024-03-04T23:00:00Z") == notes(1709550000) == []
    assert "were not moved by --timezone" in notes("2024-03-04T23:00:00")[0]


def test_values_that_are_masked_alike_count_as_one(overview):
    results = [call({"from": own}) for own in ("a@b.org", "web", "c@d.org")]
    values = overview(results, by="from", redact=True).splits["from"]
    assert [(value, own.total) for value, own in values] == [("[email address]", 2), ("web", 1)]


def test_the_date_column_is_a_records_start(overview):
    others = {"version": "1.2.10", "amount": 45352, "order_date": "2020-01-01", "time": "10:30"}
    assert overview([call(others)]).periods == []
    both = {"closed_at": "2024-03-09", "created_at": 1709550000}
    assert overview([call(others | both)]).date_columns == ["created_at"]


def test_utterances_labels_count_once_for_a_call(overview):
    result = call({"queue": CARD}, texts=("a", "b"))
    for said in result["utterances"]:
        said["labels"] = ["greeting"]
    summary = overview([result, call({}, model="b")], level="utterances", by="queue")
    assert {str(k): n for k, n in summary.whole.subjects.items()} == {
        "greeting": 1,
        "(no label)": 1,
    }
    assert [value for value, _ in summary.splits["queue"]] == [None, "[card number]"]
    assert summary.notes[0].startswith("2 models made these results")
    assert "any of its utterances" in summary.notes[1]
    assert "--level utterances" in overview([result | {"labels": []}]).notes[0]


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        ([{"date": "03/04/2024"}], {}, "could have the day or the month first: give --date-order"),
        ([{"date": "13/04/2024"}, {"date": "04/13/2024"}], {}, "and others the month"),
        ([{"closed": "2024-03-04", "seen": "2024-03-05"}], {}, "closed and in seen: choose one"),
        ([{"when": "soon"}], {"date": "when"}, "'when' holds no dates"),
        ([{"queue": "a"}], {"by": "team"}, "no column 'team': they have queue"),
        ([{"id": number} for number in range(4)], {"by": "id"}, "over 3 values"),
        ([{}], {"period": "week"}, "--period needs dates"),
        ([{}], {"timezone": "Paris"}, "no time zone 'Paris'"),
        ([{"date": "4 Mar 2024 9:00 CST"}], {"timezone": "UTC"}, "may mean several"),
        ([{}], {"output": "page.pdf"}, "end it in .html, .csv or .xlsx"),
    ],
)
def test_what_is_in_doubt_gets_a_message(overview, monkeypatch, fields, options, message):
    monkeypatch.setattr(counting, "MOST_VALUES", 3)
    with pytest.raises(utterly.InputError, match=message):
        overview(list(map(call, fields)), **options)


def test_a_faulty_utterance_is_named_and_no_page_is_left(overview, tmp_path):
    with pytest.raises(utterly.InputError, match="the result 'c1' has an utterance with no"):
        overview([call({}, id="c1", texts=[None])], output=tmp_path / "page.html")
    assert not (tmp_path / "page.html").exists()


def test_one_date_or_the_flag_settles_the_order_of_all(overview):
    def first_day(*days, **options):
        return str(overview([call({"date": day}) for day in days], **options).days[0])

    assert first_day("03/04/2024", "13/04/2024") == "2024-04-03"
    assert first_day("03/04/2024", "03/13/2024") == "2024-03-04"
    assert first_day("03/04/2024", date_order="month-first") == "2024-03-04"
