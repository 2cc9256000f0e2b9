"""Each library gets its own kind of table back, with its own types."""

from datetime import date
from uuid import UUID

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tests.bundles import random_calls
from tests.tables import assert_labelled_as, flat_table, nested_table
from utterly import InputError

CALLS = random_calls([3, 1, 9, 2])
SHAPES = pytest.mark.parametrize(
    "table", [flat_table(CALLS), nested_table(CALLS)], ids=["flat", "nested"]
)


@SHAPES
def test_pandas(model, table):
    frame = table.to_pandas().astype({"call_id": "category"})
    frame["queue"] = pd.Categorical(["b"] * len(frame), ["z", "b"], ordered=True)
    frame["rating"] = pd.array([None] * len(frame), "Int8")
    frame["day"] = pd.Timestamp("2024-03-04 09:15", tz="Europe/Paris")
    frame["labels"] = pd.array(["gold"] * len(frame), "string")
    result = model.analyze_table(frame)
    assert_labelled_as(pa.table(result).to_pylist(), model.analyze(CALLS))
    own = ["call_id", "queue", "rating", "day"]
    assert list(result.dtypes[[*own, "input_labels"]]) == list(frame.dtypes[[*own, "labels"]])


@pytest.mark.parametrize("rows", [slice(3, None), slice(None, None, -1), [7, 0, 5]])
def test_pandas_keeps_its_index_row_for_row(model, rows):
    frame = flat_table(CALLS).to_pandas().iloc[rows]
    for keep in (None, []):
        assert model.analyze_table(frame, rows="utterances", keep=keep).text.equals(frame.text)
    assert model.analyze_table(frame.set_index("call_id")).index.name == "call_id"


def test_pandas_keeps_uuids_and_bins_and_gets_no_index_of_nulls(model):
    ids = [UUID(int=number) for number in (1, 2, 1, 2)]
    frame = pd.DataFrame({"call_id": ids, "text": "late"}, index=[9, 4, 7, 5])
    frame["bin"] = pd.cut([1, 9, 1, 9], 2)
    result = model.analyze_table(frame, speaker=None, keep=["bin"])
    assert result[["call_id", "bin"]].to_dict("list") == frame[["call_id", "bin"]][:2].to_dict(
        "list"
    )
    assert list(result.index) == [0, 1]


def test_pandas_loses_no_digit_of_an_id_beside_a_null(model):
    frame = pd.DataFrame({"call_id": [1, 2, 2], "text": "late", "agent": [2**60 + 1, 7, 8]})
    agents = model.analyze_table(frame, speaker=None, keep=["agent"]).agent
    assert (agents.dtype, agents.tolist()) == ("Int64", [2**60 + 1, pd.NA])


@pytest.mark.parametrize("calls", [0, 2])
def test_pandas_with_no_utterance_to_tell_their_type(model, calls):
    frame = pd.DataFrame({"utterances": [[], []]})[:calls]
    assert list(model.analyze_table(frame).error) == ["the call has no utterances"] * calls


@pytest.mark.parametrize("kind", [pa.table, pd.DataFrame, pl.DataFrame])
def test_analyze_points_a_table_to_its_own_method(model, kind):
    with pytest.raises(InputError, match="give a table to analyze_table"):
        model.analyze(kind({"text": ["late"]}))


@SHAPES
def test_polars(model, table):
    own = {"queue": pl.lit("b", pl.Enum(["z", "b"])), "day": date(2024, 3, 4)}
    frame = pl.from_arrow(table).with_columns(**own, site=pl.lit("x", pl.Categorical))
    result = model.analyze_table(frame)
    assert_labelled_as(result.to_dicts(), model.analyze(CALLS))
    assert result["queue", "day", "site"].equals(frame["queue", "day", "site"][:4])
    assert result["queue", "day", "site"].schema == frame["queue", "day", "site"].schema
    with_views = model.analyze_table(pa.RecordBatchReader.from_stream(frame))
    assert with_views.to_pylist() == result.to_dicts()


@SHAPES
def test_duckdb_on_the_users_own_connection(model, table):
    with duckdb.connect() as connection:
        relation = connection.sql(
            """select * replace (md5(call_id)::uuid as call_id),
            'b'::enum('z', 'b') as "a ""b"".c", 1.50::decimal(5, 2) as model from "table" """
        )
        model.analyze_table(relation).to_table("stored")
        stored = connection.table("stored")
        assert_labelled_as(pa.table(stored).to_pylist(), model.analyze(CALLS))
        assert stored.columns[:3] == ["call_id", 'a "b".c', "input_model"]
        assert stored.types[:3] == [relation.types[at] for at in (0, -2, -1)]
        assert connection.sql("show tables").fetchall() == [("stored",)]


def test_duckdb_gives_a_type_back_only_to_the_column_that_had_it(model):
    with duckdb.connect() as connection:
        relation = connection.sql(
            """select uuid() as text, 'a@example.com'::enum('a@example.com') as note,
            [{speaker: 'user', text: 'late'}] as utterances"""
        )
        result = model.analyze_table(relation, rows="utterances", redact=True)
        types = dict(zip(result.columns, map(str, result.types), strict=True))
        assert (types["call_text"], types["note"]) == ("UUID", "VARCHAR")
        assert result.select("text, note").fetchall() == [("late", None)]
        with pytest.raises(InputError, match="have one name"):
            model.analyze_table(relation.select("*, note"))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([{"text": "secret"}], "a list is no table"),
        (pd.Series(["secret"]), "a Series is no table"),
        (pl.LazyFrame({"text": ["secret"]}), "collect it first"),
        (pl.DataFrame({"id": pl.Series(["secret"], dtype=pl.Object)}), "Object column 'id'"),
        (pl.DataFrame({"id": pl.Series([1], dtype=pl.Int128)}), "Int128 column 'id'"),
        (pd.DataFrame([["a", "b"]], columns=["text", "text"]), "have one name"),
        (pa.table([["a"], ["b"]], ["text", "text"]), "have one name"),
        (pd.DataFrame({"text": [4417, "secret"]}), "column text .* give its values one type"),
        (pd.DataFrame({"text": ["secret\ud800"]}, dtype=object), "lone surrogate"),
        (pd.DataFrame({"call_id": [10**20]}), "over 64 bits"),
    ],
)
def test_what_is_no_table_is_refused_without_quoting_it(model, table, message):
    with pytest.raises(InputError, match=message) as refusal:
        model.analyze_table(table)
    assert "secret" not in str(refusal.value)
