import gzip
import os
import pty
import subprocess
import sys
from dataclasses import replace
from functools import partial

import pytest
from filelock import FileLock

import utterly
from perf.live.streams import agreement, interleaved
from tests.bundles import CALL_LABELS, random_call_bundle, random_calls
from tests.labelled_calls import write_calls
from tests.result_files import rows_of
from tests.servers import export_repository, running_server
from tests.ticket_bundles import random_ticket_bundle
from utterly.batch import chunks
from utterly.cli import main
from utterly_runtime.calls.model import CallModel
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.engines.interface import BatchLimits

CALLS = random_calls([2] * 20)
IDS = [call.id for call in CALLS]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return random_call_bundle(tmp_path_factory.mktemp("bundle")).path


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK", BatchLimits(1_000_000, 4))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "calls").mkdir()
    write_calls(tmp_path / "calls" / "a.jsonl", CALLS[:9])
    write_calls(tmp_path / "calls" / "c.jsonl", CALLS[9:])
    return tmp_path / "calls"


@pytest.fixture
def analyze(bundle, capsys):
    def run(*args, model=bundle):
        status = main(["analyze", "--model", str(model), "--engine", "onnx", *map(str, args)])
        return status, capsys.readouterr().err

    return run


@pytest.fixture
def labelled(monkeypatch):
    """The ids given to the model. The run is interrupted as it is given one in `stop_at`."""

    class Seen(list):
        stop_at = ()

    seen, real = Seen(), CallModel.analyze

    def analyze(model, calls):
        if any(call.id in seen.stop_at for call in calls):
            seen.stop_at = ()
            raise KeyboardInterrupt
        seen.extend(call.id for call in calls)
        return real(model, calls)

    monkeypatch.setattr(CallModel, "analyze", analyze)
    return seen


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".csv.gz", ".xlsx", ".parquet"])
def test_a_resumed_run_gives_the_same_file_and_does_no_work_twice(
    analyze, folder, labelled, tmp_path, suffix
):
    whole, output = tmp_path / f"whole{suffix}", tmp_path / "out" / f"out{suffix}"
    output.parent.mkdir()
    assert analyze(folder, "-o", whole) == (0, "")
    assert [row["id"] for row in rows_of(whole)] == IDS
    labelled.clear()
    for id in ("call-5", "call-14"):
        labelled.stop_at = [id]
        assert analyze(folder, "-o", output)[0] == 130
        assert not output.exists()
        with (output.parent / f"out{suffix}.partial" / "rows").open("ab") as rows:
            rows.write(b"half of a chunk")
    status, err = analyze(folder, "-o", output)
    assert (status, labelled) == (0, IDS)
    assert "after 12 calls" in err
    assert output.read_bytes() == whole.read_bytes()
    assert list(output.parent.iterdir()) == [output]


def test_a_killed_process_is_resumed_and_shows_its_progress(analyze, bundle, folder, tmp_path):
    script = """
import os, signal, sys, time
from utterly import cli
from utterly.batch import chunks
from utterly.batch.journal import Journal
chunks._CHUNK = chunks.BatchLimits(10**6, 4)
def append(*args, real=Journal.append):
    real(*args)
    sys.stdin.read()
    os.kill(os.getpid(), signal.SIGKILL)
Journal.append = append
cli.main()
"""
    output = tmp_path / "out.jsonl"
    words = ["analyze", folder, "--model", bundle, "--engine", "onnx", "-o", output]
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-c", script, *words],
        stdin=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
    ) as process:
        os.close(terminal)
        shown = b""
        while b"4 calls" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert process.returncode == -9
    assert b"%" in shown
    assert analyze(folder, "-o", output) == (0, f"Resuming {output} after 4 calls.\n")
    assert [row["id"] for row in rows_of(output)] == IDS


def test_a_run_is_not_resumed_with_other_input_or_another_model(
    analyze, folder, labelled, tmp_path
):
    output = tmp_path / "out.jsonl"
    labelled.stop_at = ["call-14"]
    analyze(folder, "-o", output)
    other = random_call_bundle(tmp_path / "other", seed=1).path
    assert "with another model" in analyze(folder, "-o", output, model=other)[1]
    assert "with other calls" in analyze(folder, "-o", output, "--roles", "agent=customer")[1]
    assert "or other flags" in analyze(folder, "-o", output, "--redact")[1]
    write_calls(folder / "b.jsonl", [replace(CALLS[0], id="new")])
    assert "with other calls" in analyze(folder, "-o", output)[1]
    assert analyze(folder, "-o", output, "--restart") == (0, "")
    assert [row["id"] for row in rows_of(output)] == [*IDS[:9], "new", *IDS[9:]]


@pytest.mark.parametrize("is_resumed", [False, True])
def test_a_file_never_holds_two_models_results(
    analyze, folder, labelled, tmp_path, monkeypatch, is_resumed
):
    output, real = tmp_path / "out.jsonl", CallModel.analyze

    def swapped(model, calls):
        """As a server that cannot be asked for one version answers."""
        return [
            replace(own, model="new") if own.id in IDS[12:] else own for own in real(model, calls)
        ]

    if is_resumed:
        labelled.stop_at = ["call-12"]
        analyze(folder, "-o", output)
    monkeypatch.setattr(CallModel, "analyze", swapped)
    status, err = analyze(folder, "-o", output)
    assert (status, output.exists()) == (1, False)
    assert "to new, and one run's results come from one model" in err
    monkeypatch.setattr(CallModel, "analyze", real)
    assert analyze(folder, "-o", output) == (0, f"Resuming {output} after 12 calls.\n")


def test_two_runs_do_not_share_an_output(analyze, folder, tmp_path):
    with FileLock(tmp_path / "out.csv.partial" / "lock"):
        assert "another run is writing" in analyze(folder, "-o", tmp_path / "out.csv")[1]


def test_bad_records_are_reported_and_the_rest_go_on(analyze, folder, tmp_path):
    (folder / "b.json").write_text('{"entries": [')
    (folder / "d.jsonl.gz").write_bytes(gzip.compress(b"{}")[:-5])
    status, err = analyze(folder, "-o", tmp_path / "out.jsonl")
    assert status == 3
    assert [row["id"] for row in rows_of(tmp_path / "out.jsonl")] == IDS
    assert err.splitlines() == [
        f"utterly: {folder}/b.json, line 1: the JSON is cut short",
        f"utterly: {folder}/d.jsonl.gz: the gzip data is damaged or cut short",
        "Good calls: 20. Skipped as bad: 2.",
    ]


def test_with_no_good_record_the_earlier_output_stays(analyze, tmp_path):
    (tmp_path / "bad.json").write_text("{")
    (tmp_path / "out.csv").write_text("earlier")
    assert analyze(tmp_path / "bad.json", "-o", tmp_path / "out.csv")[0] == 1
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2


def test_no_output_is_left_where_the_next_run_would_read_it(analyze, folder, tmp_path):
    (folder / "sub").mkdir()
    (tmp_path / "link").symlink_to(folder)
    for name in ("calls/a.jsonl", "calls/new.csv", "calls/sub/new.xlsx", "link/new.jsonl.gz"):
        assert "is also an input" in analyze(folder, "-o", tmp_path / name)[1]
    assert analyze(folder, "-o", folder / "report.html") == (0, "")


@pytest.mark.parametrize(
    ("of_folder", "of_file", "expected"),
    [(0o755, 0o644, 0o644), (0o755, 0o640, 0o640), (0o755, 0o600, 0o600), (0o700, 0o644, 0o600)],
)
def test_an_output_is_no_more_readable_than_its_inputs(
    analyze, folder, labelled, tmp_path, request, of_folder, of_file, expected
):
    request.addfinalizer(partial(os.umask, os.umask(0o022)))
    (folder / "a.jsonl").chmod(0o644)
    (folder / "c.jsonl").chmod(of_file)
    folder.chmod(of_folder)
    (tmp_path / "out.html").write_text("an earlier one, which all may read")
    labelled.stop_at = ["call-14"]
    analyze(folder, "-o", tmp_path / "out.csv")
    assert (tmp_path / "out.csv.partial").stat().st_mode & 0o777 == 0o700
    for output in (tmp_path / "out.csv", tmp_path / "out.html"):
        assert analyze(folder, "-o", output)[0] == 0
        assert output.stat().st_mode & 0o777 == expected


def test_every_format_holds_the_same_results(analyze, folder, tmp_path):
    for name in ("out.jsonl", "out.csv", "out.parquet"):
        analyze(folder, "-o", tmp_path / name)
    analyze(folder, "-o", tmp_path / "said.csv", "--rows", "utterances")
    results = rows_of(tmp_path / "out.jsonl")
    others = (rows_of(tmp_path / name) for name in ("out.csv", "out.parquet"))
    for result, row, nested in zip(results, *others, strict=True):
        assert row["labels"] == "; ".join(result["labels"]) == "; ".join(nested["labels"])
        scores = {label: float(row[f"score_{label}"]) for label in CALL_LABELS}
        assert scores == pytest.approx(result["scores"], abs=1e-6)
        assert nested["scores"] == result["scores"]
        assert nested["utterances"][1]["scores"] == result["utterances"][1]["scores"]
    assert [(r["call_id"], r["text"], r["labels"]) for r in rows_of(tmp_path / "said.csv")] == [
        (own["id"], u["text"], "; ".join(u["labels"])) for own in results for u in own["utterances"]
    ]


@pytest.mark.parametrize(
    ("text", "cell", "speaker"),
    [
        ("=1+1", "'=1+1", "'=1+1"),
        ("\t @SUM(A1)", "'  @SUM(A1)", "'@SUM(A1)"),
        ("-2+3", "'-2+3", "'-2+3"),
        ("a;=1\r\n\x1b[2Jb", "a;=1\n\\x1b[2Jb", "a;=1 \\x1b[2Jb"),
    ],
)
def test_no_text_is_a_formula_in_a_spreadsheet(analyze, tmp_path, text, cell, speaker):
    path = write_calls(tmp_path / "in.jsonl", [Call((Utterance(text, text, id=text),), text)])
    analyze(path, "-o", tmp_path / "out.csv", "--rows", "utterances")
    (row,) = rows_of(tmp_path / "out.csv")
    assert [row[name] for name in ("call_id", "utterance_id", "text")] == [cell] * 3
    assert row["speaker"] == speaker


def test_against_a_server_a_refused_ticket_costs_no_other(bundle, folder, tmp_path, capsys):
    tickets = random_ticket_bundle(tmp_path / "tickets")
    repository = export_repository(
        tmp_path / "repository", [bundle, tickets], engine="onnx", threads=1
    )
    (table := tmp_path / "tickets.csv").write_text("id,text,age\na,late,1\nb,late,old\nc,bill,3\n")
    with running_server(repository) as server:
        for name in ("out.csv", "out.parquet"):
            output = tmp_path / name
            assert main(["route", str(table), "--url", server.grpc, "-o", str(output)]) == 3
            assert [(row["id"], row["age"]) for row in rows_of(output)] == [("a", "1"), ("c", "3")]
            assert "tickets.csv, line 3: feature" in capsys.readouterr().err
        with utterly.Client(server.grpc) as client:
            events = utterly.stream(client, interleaved(CALLS, 10))
            assert set(agreement(events, client.analyze(CALLS)).values()) == {len(CALLS)}
        for name in ("calls.csv", "calls.html"):
            assert (
                main(["analyze", str(folder), "--url", server.grpc, "-o", str(tmp_path / name)])
                == 0
            )
    assert [row["id"] for row in rows_of(tmp_path / "calls.csv")] == IDS
    assert "<mark" in (tmp_path / "calls.html").read_text().partition("<main>")[2]
