import gzip
import json
import os
import shutil
import subprocess
import sys

import pytest

import utterly
from tests.bundles import EXAMPLE_CALLS, random_call_bundle, random_calls
from tests.labelled_calls import write_calls
from utterly.cli import main
from utterly_readers.calls.reader import read_calls
from utterly_runtime.bundle import CONFIG, ONNX_FP32
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.errors import InputError


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return random_call_bundle(tmp_path_factory.mktemp("bundle")).path


@pytest.fixture
def analyze(bundle, capsys):
    def run(*args, model=bundle):
        status = main(["analyze", "--engine", "onnx", "--model", str(model), *map(str, args)])
        return status, *capsys.readouterr()

    return run


def test_json_lines_are_the_python_apis_results_in_order(analyze, bundle, tmp_path):
    many = write_calls(tmp_path / "many.jsonl", random_calls([1] * 300))  # more than one chunk
    status, out, err = analyze(many, EXAMPLE_CALLS, "--json")
    assert (status, err) == (0, "")
    calls = [*read_calls(many), *read_calls(EXAMPLE_CALLS)]
    expected = utterly.load(bundle, "onnx").analyze(calls)
    for result, own in zip(map(json.loads, out.splitlines()), expected, strict=True):
        assert result["id"] == own.id
        assert result["scores"] == pytest.approx(dict(own.scores), abs=1e-5)


def test_users_text_stays_text(analyze, tmp_path):
    text = "[red]:smile:[/] \x1b[2J\x9b\u202e"
    path = write_calls(tmp_path / "calls.jsonl", [Call((Utterance(text, text),), id=text)])
    assert analyze(path)[1].count(r"[red]:smile:[/] \x1b[2J\x9b\u202e") == 3
    line = analyze(path, "--json")[1]
    assert line.strip().isprintable()
    assert json.loads(line)["utterances"][0]["text"] == text


def test_gzipped_standard_input_in_a_process_with_no_torch(bundle):
    script = (
        "import sys; sys.modules['torch'] = None; import utterly.cli; sys.exit(utterly.cli.main())"
    )
    call = {"utterances": [{"speaker": "agent", "text": "払い戻し"}]}
    done = subprocess.run(
        [sys.executable, "-c", script, "analyze", "-", "--json", "--model", bundle],
        input=gzip.compress(json.dumps(call).encode()),
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert json.loads(done.stdout)["utterances"][0]["text"] == "払い戻し"


def test_the_output_is_whole_or_as_it_was(analyze, tmp_path):
    good = write_calls(tmp_path / "good.jsonl", random_calls([1] * 300))
    output = tmp_path / "out.jsonl"
    assert analyze(EXAMPLE_CALLS, "-o", output) == (0, "", "")
    earlier = output.read_text()
    assert json.loads(earlier.splitlines()[0])["id"] == "stolen-card"
    assert analyze(good, tmp_path / "missing.jsonl", "-o", output)[0] == 1
    assert output.read_text() == earlier
    assert set(tmp_path.iterdir()) == {good, output}


def test_the_output_never_replaces_an_input(analyze, bundle, tmp_path):
    calls = shutil.copy(EXAMPLE_CALLS, tmp_path / "calls.jsonl")
    (tmp_path / "link.jsonl").symlink_to(calls)
    for output in (calls, tmp_path / "link.jsonl", bundle / CONFIG):
        status, _, err = analyze(calls, "-o", output)
        assert status == 1
        assert "is also an input" in err
    assert calls.read_bytes() == EXAMPLE_CALLS.read_bytes()


def assert_one_line(outcome, cause):
    status, out, err = outcome
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert cause in err


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"utterances": []}', "line 1: the call has no utterances"),
        ('{"utterances": [{"speaker": "a"}]}', "utterances[0]: there is no column 'text'"),
        ('\n{"utterances": [{', "line 2"),
        (None, "No such file"),
    ],
)
def test_bad_input_gets_one_line(analyze, tmp_path, content, cause):
    if content:
        (tmp_path / "calls.jsonl").write_text(content)
    assert_one_line(analyze(tmp_path / "calls.jsonl"), cause)


def test_a_bad_model_gets_one_line(analyze, bundle, tmp_path):
    damaged = shutil.copytree(bundle, tmp_path / "damaged")
    (damaged / ONNX_FP32).write_bytes(b"")
    assert_one_line(analyze(EXAMPLE_CALLS, model=damaged), "damaged bundle")
    assert_one_line(analyze(EXAMPLE_CALLS, model=tmp_path), "is not a bundle")
    assert_one_line(analyze(EXAMPLE_CALLS, "--engine", "onnx-int8"), "has no int8 graph")
    with pytest.raises(InputError, match="choose from auto, onnx"):
        utterly.load(bundle, "fast")


def test_eval_shows_each_label_and_refuses_data_with_none(bundle, tmp_path, capsys):
    call = Call((Utterance("agent", "hello"),), labels=("[b]new",))
    path = write_calls(tmp_path / "calls.jsonl", [call, call])
    assert main(["eval", str(path), "--model", str(bundle)]) == 0
    out, err = capsys.readouterr()
    assert "2 calls: macro-F1 0.0, micro-F1 0.0" in out
    assert ["[b]new", "0.0", "0.0", "0.0", "2"] in [line.split() for line in out.splitlines()]
    assert "that the model does not have, scored 0: 1" in err
    status = main(["eval", str(EXAMPLE_CALLS), "--model", str(bundle)])
    assert_one_line((status, *capsys.readouterr()), "has no labels")
