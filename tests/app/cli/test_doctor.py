"""`utterly doctor`, and the GPU engines from text to labels, rehearsed on CPU tensors."""

import re
from functools import partial
from importlib.metadata import version

import pytest

import utterly
from perf import synthetic_bundle
from perf.scores import largest_score_error
from perf.workloads import text_calls
from tests.conftest import HAS_GPU
from tests.gpu_rehearsal import rehearse
from utterly.cli import main
from utterly.starters import starter
from utterly_kernels import self_check
from utterly_kernels.attention import kernels
from utterly_runtime.calls.architecture import Architecture

rehearsed = pytest.mark.skipif(HAS_GPU, reason="needs Triton's interpreter")


@pytest.fixture
def rehearsal(monkeypatch, tmp_path):
    rehearse(monkeypatch, tmp_path / "cache")
    check_kernels = partial(self_check.check_kernels, tokens=3)
    monkeypatch.setattr(self_check, "check_kernels", lambda device: [next(check_kernels(device))])


def test_doctor_lists_versions_and_says_what_it_checked(capsys):
    assert main(["doctor"]) == 0
    output = capsys.readouterr().out
    assert version("onnxruntime") in output
    assert ("dilated_conv1d" if HAS_GPU else "torch finds no CUDA GPU") in output


def test_doctor_refuses_a_folder_that_is_no_bundle(tmp_path, capsys):
    assert main(["doctor", "--model", str(tmp_path)]) == 1
    assert str(tmp_path) in capsys.readouterr().err


@rehearsed
@pytest.mark.usefixtures("rehearsal")
def test_the_path_that_doctor_chose_labels_text_as_onnx_does(monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(
        synthetic_bundle.PRESETS, "least", Architecture(500, 12, (2, 3), (8,), (2,))
    )
    path = synthetic_bundle.synthetic_bundle(tmp_path / "bundle", "least").path
    assert main(["doctor", "--model", str(path)]) == 0
    output = capsys.readouterr().out
    figures = r" +64 +\d\.\de-0\d +\de-0\d +\d\.\d{3}"
    assert re.search(f"cudnn +whole network +right{figures}", output)
    assert re.search(f"triton_stream_pooled +whole network +chosen{figures}", output)
    assert re.search(
        rf"layer 0 conv2: stream\+pool 8>8 +64x16x32 w4 s4 tma +chosen{figures}", output
    )
    assert re.search("dilated_conv1d +float32 +right", output)

    calls = text_calls([5, 40, 9])
    expected = utterly.load(path, "onnx").analyze(calls)
    assert expected[1].tokens > 64  # so it is read in windows, whose edges are merged
    for engine in ("triton", "cudnn"):
        model = utterly.load(path, engine)
        assert model.engine.precision == "fp16"
        assert largest_score_error(model.analyze(calls), expected) < 2e-3


@rehearsed
@pytest.mark.usefixtures("rehearsal")
def test_doctor_checks_afresh_and_fails_for_a_wrong_kernel(monkeypatch, capsys, caplog):
    path, attend = starter("tickets"), kernels.attend
    utterly.load(path, "triton")
    monkeypatch.setattr(kernels, "attend", lambda *args: [2 * part for part in attend(*args)])
    assert main(["doctor", "--model", str(path)]) == 1
    output = capsys.readouterr().out
    assert re.search(r"triton +attention pool \d+ +WRONG", output)
    assert re.search("cudnn +whole network +chosen", output)
    utterly.load(path, "torch")
    assert "Using cudnn" in caplog.text
