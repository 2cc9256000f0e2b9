from dataclasses import replace
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

import utterly
from tests.tables import assert_routed_as
from tests.ticket_bundles import random_ticket_bundle, random_tickets
from utterly import Ticket
from utterly_runtime.tickets.records import MAX_CHARACTERS


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return utterly.load(random_ticket_bundle(tmp_path_factory.mktemp("tickets")).path, "onnx")


def test_a_frame_is_routed_row_for_row(model):
    tickets = random_tickets([3, 1, 8] * 350)  # more than a block
    frame = pd.DataFrame([{"id": t.id, "text": t.text, **t.features} for t in tickets])
    frame = frame.astype({"age": "Int64", "plan": "category"}).set_index("id")
    result = model.route_table(frame)
    assert result[["age", "plan"]].equals(frame[["age", "plan"]])
    rows, expected = pa.table(result).to_pylist(), model.route(tickets)
    assert_routed_as(rows, expected)
    assert [tuple(row["keywords"]) for row in rows] == [own.keywords for own in expected]
    billing = next(row for row in rows if row["articles"])
    assert billing["articles"] == [
        {"topic": "billing", "title": "Reading your bill", "url": "https://example.com/bill"}
    ]


def test_a_bad_row_costs_only_itself(model):
    rows = [
        (None, None, "1", "the ticket has no words"),
        ("Late", b"my parcel", "31", None),
        ("a" * MAX_CHARACTERS, b"b", "1", "the ticket's text passes the limit"),
        ("Late", b"caf\xe9", "1", "the text is not valid UTF-8"),
        ("Late", None, "old", "feature 'age' is not a number"),
        (None, b"refund", None, None),
    ]
    *columns, causes = zip(*rows, strict=True)
    table = pa.table(columns, ["subject", "body", "Age"])
    routed = model.route_table(table, text=["subject", "body"]).to_pylist()
    expected = model.route([Ticket("Late\nmy parcel", {"age": 31}), Ticket("refund")])
    assert_routed_as([routed[1], routed[5]], expected)
    for row, cause in zip(routed, causes, strict=True):
        assert not cause or (row["error"].startswith(cause) and row["topic_1"] is None)
    assert model.route_table(table[:0], text="body").column_names[-1] == "error"


def test_features_may_be_a_struct_and_a_model_of_them_needs_no_text(tmp_path):
    model = utterly.load(random_ticket_bundle(tmp_path, inputs="features").path, "onnx")
    table = pa.table({"features": [{"age": Decimal("31.5"), "plan": "pro"}]})
    ticket = Ticket("", {"age": 31.5, "plan": "pro"})
    assert model.route([ticket]) != model.route([replace(ticket, features={"plan": "pro"})])
    assert_routed_as(model.route_table(table, text=[]).to_pylist(), model.route([ticket]))


def test_dates_and_missing_values_are_taken_from_a_table_and_from_its_rows(model):
    frame = pd.DataFrame({"text": ["late"], "day": pd.Timestamp("2024-03-04"), "age": pd.NA})
    (result,) = model.route(frame.to_dict("records"))
    assert result.fields == {"day": "2024-03-04T00:00:00", "age": None}
    table = pa.table({"text": ["late"], "due": pa.array([2**31 - 1], pa.date32())})
    assert_routed_as(model.route_table(table).drop_columns("due").to_pylist(), [result])
    with pytest.raises(utterly.InputError, match="give a table to route_table"):
        model.route(frame)


def test_redaction_masks_a_tickets_spoken_digits(model):
    table = pa.table({"text": ["my phone is two oh two five five five oh one four three"]})
    (row,) = model.route_table(table, redact=True).to_pylist()
    assert row["text"] == "my phone is [phone number]"
    assert set(row["keywords"]) <= {"my", "phone", "is"}


def test_redaction_withholds_personal_columns(model):
    table = pa.table({"text": ["call 202-555-0143"], "email": ["a@example.com"], "plan": ["pro"]})
    (plain,), (masked,) = (model.route_table(table, redact=r).to_pylist() for r in (False, True))
    assert masked == plain | {"email": None}
    assert (plain["email"], "555" in plain["text"]) == ("a@example.com", False)
    assert model.route_table(table, keep=["plan"]).column_names[:2] == ["plan", "text"]
