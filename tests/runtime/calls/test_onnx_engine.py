"""Which graph the CPU engine takes, and what it refuses."""

from dataclasses import replace

import pytest

from tests.bundles import ARCHITECTURE, random_call_bundle
from utterly_runtime.bundle import ONNX_FP32
from utterly_runtime.calls.kind import CallKind
from utterly_runtime.errors import BundleError, InputError


@pytest.mark.parametrize(
    ("int8", "loss", "precision"),
    [
        (True, 0.49, "int8"),
        (True, -0.2, "int8"),
        (True, 0.5, "fp32"),
        (True, None, "fp32"),
        (False, 0.0, "fp32"),
    ],
)
def test_auto_takes_int8_only_for_a_recorded_loss_under_half_a_point(
    tmp_path, int8, loss, precision
):
    bundle = random_call_bundle(tmp_path, int8=int8, int8_f1_loss=loss)
    assert CallKind(bundle).onnx_engine(threads=1).precision == precision


def test_auto_leaves_int8_where_the_winograd_fp32_graph_is_faster(tmp_path, monkeypatch):
    wide = replace(ARCHITECTURE, filters=(8, 192))
    bundle = random_call_bundle(tmp_path / "wide", architecture=wide, int8=True, int8_f1_loss=0.0)
    cpu_info = tmp_path / "cpuinfo"
    monkeypatch.setattr("utterly_runtime.engines.machine._CPU_INFO", cpu_info)
    assert CallKind(bundle).cpu_precision == "int8"
    for line, precision in {
        "flags : sse2 avx2 fma": "fp32",
        "flags : sse2 avx2 avx_vnni": "int8",
        "flags : sse2 avx512f avx512_vnni": "int8",
        "Features : fp asimd asimddp": "int8",
    }.items():
        cpu_info.write_text(f"processor : 0\n{line}\n")
        assert CallKind(bundle).cpu_precision == precision


def test_what_cannot_be_run_is_refused(tmp_path):
    bundle = random_call_bundle(tmp_path)
    with pytest.raises(BundleError, match="has no int8 graph"):
        CallKind(bundle).onnx_engine("int8")
    with pytest.raises(InputError, match="at least 1, not 0"):
        CallKind(bundle).onnx_engine("fp32", threads=0)
    (tmp_path / ONNX_FP32).write_bytes((tmp_path / ONNX_FP32).read_bytes()[:-1])
    with pytest.raises(BundleError, match=r"model\.onnx: its checksum"):
        CallKind(bundle).onnx_engine("fp32")
