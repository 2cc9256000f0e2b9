from dataclasses import replace

import pyarrow as pa
import pytest

import utterly
from tests.bundles import random_call_bundle, random_calls
from tests.tables import assert_labelled_as, flat_table, nested_table
from utterly import Call, InputError, Utterance
from utterly.examples import example_calls
from utterly_runtime.tables.methods import AnalyzesTables

CALLS = random_calls([3, 1, 9, 2])


def in_chunks(table):
    return pa.Table.from_batches(table.to_batches(max_chunksize=len(table) // 3))


@pytest.mark.parametrize("shape", [flat_table, nested_table])
def test_a_row_for_each_call_has_the_results_of_analyze(model, shape):
    calls = random_calls([1, 2, 3] * 400 + [1_500])  # more than a block, and than a window
    expected = model.analyze(calls)
    rows = model.analyze_table(in_chunks(shape(calls))).to_pylist()
    assert_labelled_as(rows, expected)
    assert len({tuple(row["labels"]) for row in rows}) > 1
    for row, result in zip(rows, expected, strict=True):
        heard = {label for said in result.utterances for label in said.labels}
        assert (row["call_id"], row["tokens"]) == (result.id, result.tokens)
        assert (set(row["utterance_labels"]), row["model"]) == (heard, model.bundle.id)


def test_a_row_for_each_utterance_stands_where_it_stood(model):
    table = flat_table(CALLS)[::-1].rename_columns(["conversation", "turn", "role", "said"])
    names = {"call_id": "conversation", "speaker": "role", "text": "said", "order": "turn"}
    labelled = model.analyze_table(table, rows="utterances", **names)
    assert labelled.select(table.column_names) == table
    results = {result.id: result for result in model.analyze(CALLS)}
    rows = labelled.to_pylist()
    assert_labelled_as(rows, [results[r["conversation"]].utterances[r["turn"]] for r in rows])
    assert all(tuple(r["call_labels"]) == results[r["conversation"]].labels for r in rows)


def test_nested_utterances_come_out_beside_their_calls_columns(model):
    said = [{"id": "a", "text": "hello"}, None, {"id": "c", "text": "refund"}]
    table = pa.table({"id": [0, 1, 2, 3], "utterances": [said, [], None, said[:1]]})[:4]
    rows = model.analyze_table(table, rows="utterances", speaker=None).to_pylist()
    assert [(row["call_id"], row["id"], row["turn"], row["error"]) for row in rows] == [
        (0, "a", 1, None),
        (0, None, 2, "the text is null"),
        (0, "c", 3, None),
        (1, None, 1, "the call has no utterances"),
        (2, None, 1, "the call has no utterances"),
        (3, "a", 1, None),
    ]
    (expected,) = model.analyze([Call(tuple(Utterance("", t) for t in ("hello", "refund")))])
    assert_labelled_as([rows[0], rows[2]], expected.utterances)
    assert model.analyze_table(table, speaker=None)["skipped_utterances"].to_pylist() == [
        1,
        0,
        0,
        0,
    ]


def test_a_bad_row_costs_only_itself_and_is_reported(model):
    rows = [
        ("a", 1, b"hello", None),
        ("a", 2, None, "the text is null"),
        (None, 1, b"lost", "the row has no call id"),
        ("a", 3, b"caf\xe9 \xff late", "the text or the speaker is not valid UTF-8"),
        ("b", 1, None, "the text is null"),
        ("", 1, b"lost", "the row has no call id"),
        ("a", None, b"when", "the utterance's order is null"),
        ("a", 4, b"", None),
    ]
    ids, turns, texts, errors = map(list, zip(*rows, strict=True))
    texts = pa.array(texts).view(pa.string())  # as Spark may hand them over
    table = pa.table({"call_id": ids, "turn": turns, "speaker": [None] * 8, "text": texts})
    expected = model.analyze([Call((Utterance("unknown", "hello"), Utterance("unknown", "")))])

    calls = model.analyze_table(table, order="turn").to_pylist()
    assert_labelled_as(calls[:1], expected)
    assert [(row["call_id"], row["skipped_utterances"], row["error"]) for row in calls] == [
        ("a", 3, None),
        (None, 1, "the row has no call id"),
        ("b", 1, "the text is null"),
        ("", 1, "the row has no call id"),
    ]
    said = model.analyze_table(table, order="turn", rows="utterances").drop("text").to_pylist()
    assert [row["error"] for row in said] == errors
    assert_labelled_as([said[0], said[-1]], expected[0].utterances)
    assert {row["labels"] for row in [*calls[1:], *said[1:-1]]} == {None}


def test_a_call_that_a_server_refuses_costs_no_other(model):
    class Limited(AnalyzesTables):
        def predict_joined(self, calls):
            for call in calls:
                yield InputError("too long") if call.length > 5 else next(predict([call]))

    predict, table = model.predict_joined, nested_table(CALLS)
    rows = Limited().analyze_table(table).to_pylist()
    assert rows.pop(2)["error"] == "too long"
    expected = model.analyze([*CALLS[:2], CALLS[3]])
    assert_labelled_as(rows, expected)
    said = Limited().analyze_table(table, rows="utterances").to_pylist()
    assert [row["error"] for row in said[4:13]] == ["too long"] * 9
    assert_labelled_as(said[:4] + said[13:], [own for call in expected for own in call.utterances])


def test_columns_that_hold_all_through_a_call_survive(model):
    table = pa.table(
        {
            "call_id": [1, 2, 3, 1, 2, 3],
            "text": ["late"] * 6,
            "confidence": [0.1, 0.2, 0.3, 0.4, 0.5, 0.3],
            "agent": ["Dana", "Lee", "Kim", "Dana", "Sam", "Kim"],  # one transfer
            "queue": [None, "sales", None, "billing", None, None],
            "tags": [["x"], [], ["y"], ["x"], [], ["y"]],
            "Model": ["S3", "S4", "S5"] * 2,
        }
    )
    labelled = model.analyze_table(table, speaker=None)
    assert labelled.select(range(labelled.column_names.index("labels"))).to_pydict() == {
        "call_id": [1, 2, 3],
        "agent": ["Dana", None, "Kim"],
        "queue": ["billing", "sales", None],
        "tags": [["x"], [], ["y"]],
        "input_Model": ["S3", "S4", "S5"],
    }
    kept = model.analyze_table(table, speaker=None, keep=["confidence"])
    assert kept.column_names[:3] == ["call_id", "confidence", "labels"]
    assert kept["confidence"].to_pylist() == [None, None, 0.3]


@pytest.mark.parametrize("rows", ["calls", "utterances"])
@pytest.mark.parametrize("shape", [flat_table, nested_table])
def test_a_table_with_no_rows_has_every_column(model, shape, rows):
    table, keep = shape(CALLS), ["call_id"]
    empty = model.analyze_table(table.schema.empty_table(), rows=rows, keep=keep)
    assert empty == model.analyze_table(table, rows=rows, keep=keep)[:0]


@pytest.mark.parametrize("level", ["call_labels", "utterance_labels"])
def test_a_model_of_one_level(tmp_path, level):
    model = utterly.load(random_call_bundle(tmp_path, **{level: ()}).path, "onnx")
    table, expected = nested_table(CALLS), model.analyze(CALLS)
    assert_labelled_as(model.analyze_table(table).to_pylist(), expected)
    said = model.analyze_table(table, rows="utterances").to_pylist()
    assert_labelled_as(said, [own for call in expected for own in call.utterances])


def test_unfamiliar_calls_are_marked():
    starter = utterly.load(engine="onnx")
    odd = replace(CALLS[0], utterances=(Utterance("agent", "Die Quantenfeldtheorie " * 30),))
    calls = [replace(example_calls()[0], id="usual"), odd]
    marks = starter.analyze_table(flat_table(calls))["unfamiliar"].to_pylist()
    assert marks == [result.unfamiliar for result in starter.analyze(calls)]
    assert True in marks


def test_redaction_masks_the_result_and_changes_no_label(model):
    texts = ["my card is 4111 1111", "write to dana@example.com", "1111 1111 thanks", None]
    own = {"phone": [2025550143] * 4, "queue": ["sales"] * 4, "words": [["4111"]] * 4}
    own["note"] = pa.array(["dana@example.com", "fine"] * 2).dictionary_encode()
    table = pa.table({"call_id": [1, None, 1, 1], "speaker": ["user"] * 4, "text": texts, **own})
    plain, masked = (model.analyze_table(table, rows="utterances", redact=r) for r in (False, True))
    results = plain.column_names[table.num_columns :]
    assert masked.select([*results, "queue"]) == plain.select([*results, "queue"])
    assert masked["text"][0].as_py().startswith("my card is")
    assert masked["note"].to_pylist() == [None, "fine"] * 2
    for result in (masked, model.analyze_table(table, redact=True, keep=list(own))):
        stored = result.select(["phone", "words", "note", *{"text"} & {*result.column_names}])
        assert not any(secret in str(stored) for secret in ("111", "dana", "2025550143"))


def test_redaction_withholds_a_second_transcript_where_it_repeats_what_is_masked(model):
    said = {"call_id": [1] * 3, "speaker": ["user"] * 3, "row": ["r1", "r2", "r3"]}
    said["text"] = ["it's 4012 8888", "oh well", "8888 1881"]
    said["lexical"] = ["forty twelve double eight double eight", "oh well", "88 88 18 81"]
    said["then"] = ["oh seven seven double oh 900123", "one", None]
    table = pa.table(said)
    masked = model.analyze_table(table, rows="utterances", redact=True)
    assert masked.select(list(said)).to_pydict() == said | {
        "text": ["it's [card number]", "oh well", "[card number]"],
        "lexical": [None, "oh well", None],
        "then": [None, "one", None],
    }
    assert model.analyze_table(table[:0], rows="utterances", redact=True).schema == masked.schema


def test_redaction_spares_no_calls_column_for_being_named_as_the_text(model):
    said = {"speaker": "user", "text": "4111 1111 1111 1111"}
    table = pa.table({"text": [said["text"]], "utterances": [[said]]})
    assert model.analyze_table(table, redact=True)["text"].to_pylist() == [None]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"call_id": "id"}, "no column 'id': give call_id="),
        ({}, {"speaker": "who"}, "no column 'who': give speaker="),
        ({}, {"keep": "queue"}, "no column 'queue': give keep="),
        ({}, {"rows": "turns"}, "rows must be 'calls' or 'utterances'"),
        ({"text": [5]}, {}, "'text' must hold text, not int64"),
        ({"call_id": [[1]]}, {}, "id must be a number or text"),
        ({"turn": ["10"]}, {"order": "turn"}, "'turn' must hold numbers or times"),
        ({"utterances": [["late"]]}, {}, "must hold lists of structs"),
        ({"utterances": ["[]"]}, {"text": "words"}, "must hold lists of structs, not string"),
    ],
)
def test_a_table_that_cannot_be_read_is_refused(model, change, options, message):
    table = pa.table({"call_id": [1], "speaker": [0], "text": ["late"]} | change)
    with pytest.raises(InputError, match=message):
        model.analyze_table(table, **options)


def test_an_error_of_analyze_names_its_call(model):
    with pytest.raises(InputError, match=r"^calls\[4\]: a text is not valid Unicode"):
        model.analyze([*CALLS, Call((Utterance("agent", "\ud800"),))])
