import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pytest

import utterly
from tests.bundles import random_call_bundle
from tests.result_files import rows_of
from tests.ticket_bundles import random_ticket_bundle
from utterly.batch import chunks, sheets
from utterly.batch.table_encodings import Sheet
from utterly_runtime.engines.interface import BatchLimits

SAID = [{"speaker": "agent", "text": "hello"}]
CALLS = """\
call_id,speaker,text,date,queue,agent,confidence,zip,seconds
a,agent,hello,2024-03-04,billing,Dana,0.9,01234,31
b,agent,hello,2024-03-11,sales,Dana,0.8,98765,12.5
a,customer,hi,2024-03-04,,Lee,0.7,01234,31
b,customer,hi,2024-03-11,sales,Dana,0.6,98765,12.5
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return utterly.load(random_call_bundle(tmp_path_factory.mktemp("calls")).path, "onnx")


@pytest.fixture(scope="module")
def router(tmp_path_factory):
    return utterly.load(random_ticket_bundle(tmp_path_factory.mktemp("tickets")).path, "onnx")


def test_a_calls_columns_and_its_model_are_in_every_form(model, tmp_path):
    (source := tmp_path / "in.csv").write_text(CALLS)

    def first(suffix, **options):
        utterly.analyze_files(model, source, tmp_path / f"out{suffix}", **options)
        return rows_of(tmp_path / f"out{suffix}")[0]

    own = {"date": "2024-03-04", "queue": "billing", "agent": None}
    own |= {"zip": "01234", "seconds": "31"}
    assert first(".jsonl")["fields"] == own
    own = {"model": model.bundle.id, **own}
    for row, typed in [
        (first(".csv"), {"agent": ""}),
        (first(".csv", rows="utterances"), {"agent": ""}),
        (first(".parquet"), {"date": date(2024, 3, 4)}),
        (first(".xlsx"), {"date": datetime(2024, 3, 4), "seconds": 31}),
    ]:
        assert list(row.items())[-len(own) :] == list((own | typed).items())


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_a_late_column_a_changing_type_and_a_clash_lose_nothing(
    model, tmp_path, monkeypatch, suffix
):
    monkeypatch.setattr(chunks, "_CHUNK", BatchLimits(1_000_000, 1))
    first = {"utterances": SAID, "code": 7, "Model": "X5", "input_Model": "taken"}
    last = {"utterances": SAID, "code": "n/a", "meta": {"at": "2024-03-04T23:30:00-02:00"}}
    for name, call in (("a.json", first), ("b.json", last)):
        (tmp_path / name).write_text(json.dumps(call))
    output = tmp_path / f"out{suffix}"
    utterly.analyze_files(model, [tmp_path / "a.json", tmp_path / "b.json"], output)
    early, late = rows_of(output)
    assert (early["code"], late["code"]) == ("7", "n/a")
    assert (early["input_input_Model"], early["input_Model"]) == ("X5", "taken")
    in_utc = datetime(2024, 3, 5, 1, 30)
    expected = {".xlsx": in_utc, ".parquet": in_utc.replace(tzinfo=UTC)}
    assert late["meta.at"] == expected.get(suffix, last["meta"]["at"])


def test_a_pipes_column_may_change_its_type_after_the_header(model):
    sheet, output = Sheet(".csv", "calls", gzipped=False), io.StringIO()
    for code in ("7", "007", "n/a"):
        sheet.print(model.analyze([{"utterances": SAID, "code": code}]), output)
    cells = [line.rpartition(",")[2] for line in output.getvalue().splitlines()]
    assert cells == ['"code"', "7", '"007"', '"n/a"']


def test_a_call_whose_rows_have_times_keeps_its_start(tmp_path):
    rows = "a,agent,hi,2024-03-04 10:00:09\na,agent,so,2024-03-04 10:00:05\n"
    (tmp_path / "in.csv").write_text(f"call_id,speaker,text,timestamp\n{rows}")
    (call,) = utterly.read_calls(tmp_path / "in.csv")
    assert call.fields == {"started_at": "2024-03-04T10:00:05+00:00"}


def test_a_tickets_personal_columns_and_copies_of_its_text_are_withheld(router, tmp_path):
    text = "Ring me on 415 555 0132 now"
    kept = {"created_at": "2024-03-04", "agent_name": "Dana", "organization_id": "360012345678"}
    kept |= {"hotel": "Ritz", "account_type": "plan 10000", "order": "20240304"}
    secret = {
        "requester_name": "Ann Lee",
        "raw_subject": text,
        "reply_to": "ann@example.com",
        "payment_id": "4111111111111111",
        "callback": "4155550132",
        "extra": "123-45-6789",
        "billingaddress": "12 Elm St",
        "dateofbirth": "1980-01-02",
        "contactfirstname": "Ann",
        "api_key": "sk-abc",
        "account": "12345678",
        "internal_note": "she lives in the red house behind the old church",
    }
    (source := tmp_path / "in.json").write_text(json.dumps({"text": text, **kept, **secret}))
    utterly.route_files(router, source, tmp_path / "out.jsonl")
    expected = kept | dict.fromkeys(secret, "[withheld]")
    assert rows_of(tmp_path / "out.jsonl")[0]["fields"] == expected
    assert router.route([{"text": text, **kept, **secret}])[0].fields == expected
    reading = utterly.ReadOptions(keep_column="Reply To")
    assert utterly.read_tickets(source, reading)[0].fields["reply_to"] == "ann@example.com"


def test_a_help_desks_date_and_group_are_fields_and_no_features(tmp_path):
    own = {"created_at": "2024-03-04T10:00:00Z", "group_id": 7}
    ticket = {"id": 1, "description": "It is late", "via": {"channel": "web"}, **own}
    (tmp_path / "in.json").write_text(json.dumps(ticket))
    (tmp_path / "in.eml").write_text("Subject: Late\nDate: 4 Mar 2024 10:00 +0100\n\nIt is late")
    exported, mail = utterly.read_tickets([tmp_path / "in.json", tmp_path / "in.eml"])
    assert exported.fields.items() >= own.items()
    assert not own.keys() & exported.features.keys()
    assert mail.fields == {"date": "2024-03-04T10:00:00+01:00"}


def test_a_workbook_keeps_text_as_text_and_goes_on_in_another_sheet(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sheets, "_ROWS_OF_A_SHEET", 4)
    texts = ["=1+1", "007", "1E5", "#N/A", "http://example.com", "<r><t>x</t></r>", " a\nb"]
    rows = [{"text": text} for text in [*texts, "\x00", 10**17 + 1, "x" * 40_000]]
    sheets.write_sheet(path := tmp_path / "out.xlsx", rows, [])
    expected = [*texts, "\\x00", "100000000000000001", "x" * 32_766 + "\u2026"]
    assert [row["text"] for row in rows_of(path)] == expected
    book = openpyxl.load_workbook(path)
    assert {cell.data_type for sheet in book for cell in sheet["A"]} == {"s"}
    assert "Cells cut" in capsys.readouterr().err
    assert [own.name for own in tmp_path.iterdir()] == ["out.xlsx"]


def test_a_data_frames_values_are_taken(model, router):
    said = [{**SAID[0], "id": np.int32(1), "start_ms": np.int64(5)}]
    call = {"id": np.int64(7), "utterances": said, "day": np.datetime64("2024-03-04"), "n": np.nan}
    call |= {"key": Decimal(10**19 + 1), "fee": Decimal("1.50")}
    record = utterly.Call((utterly.Utterance("agent", "hi", id=np.int8(1)),), np.int64(7))
    results = [*model.analyze([call, record]), *router.route([utterly.Ticket("a", id=np.int64(7))])]
    assert [json.loads(json.dumps(own.to_dict()))["id"] for own in results] == [7, 7, 7]
    own = {"day": "2024-03-04T00:00:00", "n": None, "key": 10**19 + 1, "fee": 1.5}
    assert results[0].fields == own


def test_an_error_names_its_record_by_its_place_in_the_list(model, router):
    for bad in ({"utterances": []}, {"utterances": 3}):
        with pytest.raises(utterly.InputError, match=r"^calls\[1\]: "):
            model.analyze([{"utterances": SAID}, bad])
    for bad in ({"text": 3}, {"text": "late", "age": "old"}):
        with pytest.raises(utterly.InputError, match=r"^tickets\[1\]: "):
            router.route([{"text": "late"}, bad])
