"""Calls as Arrow tables, and the check of a table's labels against those of `analyze`."""

import pyarrow as pa
import pytest


def flat_table(calls):
    """Every call's first utterance, then every second one, so no call's rows are adjacent."""
    rows = [
        {"call_id": call.id, "turn": turn, "speaker": said.speaker, "text": said.text}
        for call in calls
        for turn, said in enumerate(call.utterances)
    ]
    return pa.Table.from_pylist(sorted(rows, key=lambda row: row["turn"]))


def nested_table(calls):
    said = [[{"speaker": s.speaker, "text": s.text} for s in call.utterances] for call in calls]
    return pa.table({"call_id": [call.id for call in calls], "utterances": said})


def assert_labelled_as(rows, results):
    """`rows` are dicts, of calls or of utterances."""
    for row, result in zip(rows, results, strict=True):
        scores = {name[6:]: value for name, value in row.items() if name.startswith("score_")}
        assert scores == pytest.approx(dict(result.scores), abs=1e-5)
        assert (row["labels"], row["error"]) == (list(result.labels), None)


def assert_routed_as(rows, results):
    for row, result in zip(rows, results, strict=True):
        assert [(row[f"topic_{rank}"], row[f"score_{rank}"]) for rank in (1, 2, 3)] == [
            (topic.label, pytest.approx(topic.score, abs=1e-5)) for topic in result.topics
        ]
        assert (row["text"], row["model"], row["error"]) == (result.text, result.model, None)
