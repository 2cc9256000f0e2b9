import json
import subprocess
import sys
from queue import Queue
from threading import Event

import pytest

import utterly
from perf.live.streams import agreement, interleaved
from tests.bundles import random_call_bundle, random_calls
from tests.readers.calls.test_more_vendors import CASES
from utterly.streaming import open_calls
from utterly_runtime.live.step import LiveScorer


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return utterly.load(random_call_bundle(tmp_path_factory.mktemp("calls")).path, "onnx")


def said(call_id, text="why is my parcel late", **more):
    return {"call_id": call_id, "speaker": "customer", "text": text, **more}


def of_kind(kind, events):
    return [event for event in events if event["event"] == kind]


def texts(result):
    return [own["text"] for own in result["utterances"]]


def test_interleaved_calls_share_batches_and_end_with_the_labels_of_analyze(model, monkeypatch):
    sizes, advance, have_arrived = [], LiveScorer.advance, Event()

    def source():
        for number, event in enumerate(interleaved(calls, 20)):
            if number == 200:
                have_arrived.set()
            yield event

    def counted(scorer, updates):
        assert have_arrived.wait(100)
        sizes.append(len(updates := list(updates)))
        return advance(scorer, updates)

    monkeypatch.setattr(LiveScorer, "advance", counted)
    calls = random_calls([12] * 40)
    events = utterly.stream(model, source())
    assert set(agreement(events, model.analyze(calls)).values()) == {40}
    assert max(sizes) >= 10


def test_a_field_may_be_filled_in_late_or_come_with_the_end(model):
    events = [
        said("a", queue=None, agent="Dana"),
        said("a", queue="taxi", agent="Lee"),
        {"call_id": "a", "speaker": "agent", "end": True, "outcome": "booked"},
    ]
    (result,) = of_kind("result", utterly.stream(model, events))
    assert result["fields"] == {"queue": "taxi", "outcome": "booked"}


def test_events_of_one_schema_may_leave_any_key_null(model):
    blank = dict.fromkeys(("speaker", "text", "id", "final", "end"))
    own = [said("a", "one", id=2), said("a", "two"), said("a", "three"), said("a", "four", id=3)]
    events = [blank | event for event in [*own, {"call_id": "a", "end": True}]]
    (result,) = of_kind("result", utterly.stream(model, events))
    assert (texts(result), result["reason"]) == (["one", "two", "three", "four"], "end")
    assert "fields" not in result


def test_a_call_is_answered_and_then_forgotten_while_the_input_is_silent(model):
    source = Queue()
    source.put(said("a"))
    events = utterly.stream(model, iter(source.get, None), idle=0.05)
    assert next(events)["event"] == "labels"
    result = next(event for event in events if event["event"] == "result")
    assert (result["reason"], result["model"]) == ("idle", model.bundle.id)
    source.put(said("a", "again"))
    source.put(None)
    assert list(map(texts, of_kind("result", events))) == [["again"]]


def test_memory_is_bounded_by_the_count_and_the_size_of_calls(model, monkeypatch):
    monkeypatch.setattr(open_calls, "_MOST_BYTES_OF_A_CALL", 10_000)
    partials = [said("c", "so " * n, final=False) for n in range(1, 50)]
    lines = [said("a"), said("b"), said("a"), *partials, said("c", "so"), said("a", "x" * 9_000)]
    results = of_kind("result", utterly.stream(model, lines, max_calls=2))
    assert sorted((own["id"], own["reason"], len(texts(own))) for own in results) == [
        ("a", "limit", 3),
        ("b", "limit", 1),
        ("c", "end_of_input", 1),
    ]


def test_a_bad_event_costs_no_other_and_a_failing_source_loses_no_call(model):
    def lines():
        yield from [said("a", "one"), "secret", b"\xff", {"text": "secret"}, said("a", "\ud800")]
        yield from ["", said("a", {"secret": 1}), said("a", "two", end=True), said("a", "secret")]
        yield from [{"call_id": "a", "end": True}, said("b")]
        raise ConnectionError

    events = []
    with pytest.raises(ConnectionError):
        events.extend(utterly.stream(model, lines()))
    errors = [own["error"] for own in of_kind("error", events)]
    assert [error.partition(":")[0] for error in errors] == [
        f"line {n}" for n in (2, 3, 4, 5, 7, 9)
    ]
    assert "secret" not in str(events)
    assert list(map(texts, of_kind("result", events))) == [["one", "two"], [said("b")["text"]]]


def turn(order, text, **more):
    return {"type": "Turn", "turn_order": order, "transcript": text, **more}


def segment(kind, **own):
    own |= {"ParticipantRole": "CUSTOMER", "BeginOffsetMillis": 5}
    return {"ContactId": "7", "EventType": "SEGMENTS", "Segments": [{kind: own}]}


VENDORS = {
    "amazon-live": [
        segment("Utterance", Id="u", TranscriptId="t", PartialContent="my par"),
        segment("Transcript", Id="t", Content="my parcel"),
        {"ContactId": "7", "EventType": "COMPLETED"},
    ],
    "assemblyai-live": [
        turn(0, "my par"),
        turn(0, "my parcel", end_of_turn=True),
        turn(1, "is"),
        {"type": "SpeakerRevision", "turn_order": 0, "speaker_label": "B"},
        turn(1, "is late"),
        {"type": "Termination"},
    ],
    "azure-sdk": CASES["azure-sdk"][0],
    **{
        name: list(map(json.loads, CASES[name][0].splitlines()))
        for name in ("speechmatics-live", "transcribe-live")
    },
}


@pytest.mark.parametrize("name", VENDORS)
def test_a_vendors_messages_give_what_a_file_of_them_gives(model, tmp_path, name):
    (saved := tmp_path / "saved.jsonl").write_text("\n".join(map(json.dumps, VENDORS[name])))
    reading = utterly.ReadOptions(roles="ch_0=agent,ch_1=customer,S1=agent,B=agent")
    (expected,) = model.analyze(utterly.read_calls(saved, reading))
    lines = [{"call_id": id, "event": own} for own in VENDORS[name] for id in "ab"]
    events = list(utterly.stream(model, lines, reading=reading))
    assert {event["event"] for event in events} == {"labels", "result"}
    first, second = of_kind("result", events)
    assert first["reason"] == (
        "end_of_input" if name in ("azure-sdk", "transcribe-live") else "end"
    )
    assert first["utterances"] == second["utterances"]
    assert [(own["speaker"], own["text"]) for own in first["utterances"]] == [
        (own.speaker, own.text) for own in expected.utterances
    ]
    assert first["scores"] == pytest.approx(dict(expected.scores), abs=1e-5)


def test_the_command_answers_each_line_of_a_pipe_as_it_comes(model):
    words = [sys.executable, "-m", "utterly", "stream", "--redact", "--model", model.bundle.path]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*words, "--engine", "onnx"], **pipes, text=True) as process:
        print(
            json.dumps(said(7, "4012 8888", queue="q", turn_ms=1)), file=process.stdin, flush=True
        )
        assert json.loads(process.stdout.readline())["call_id"] == 7
        last = json.dumps(said(7, "8888 1881", queue="q", turn_ms=2))
        process.stdin.write(f"{'x' * 3_000_000}\n{last}")
        process.stdin.close()
        result = json.loads(process.stdout.readlines()[-1])
        assert "line 2: the event is over the limit" in process.stderr.read()
    assert process.returncode == 3
    assert (texts(result), result["fields"]) == (["[card number]"] * 2, {"queue": "q"})
