import os
import subprocess
import sys

SWITCHES = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "DISABLE_SAFETENSORS_CONVERSION")
PROGRAM = f"""
import os, sys, utterly

def before_import(event, details):
    if event == "import" and details[0] == "onnxruntime":
        assert [os.environ.get(name) for name in {SWITCHES}] == ["1"] * 3

sys.addaudithook(before_import)
model = utterly.load(engine="onnx")
if not (child := os.fork()):
    sys.exit()
assert os.wait() == (child, 0)
"""


def test_libraries_are_told_to_send_nothing_and_a_forked_child_exits(tmp_path):
    plain = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    home = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", PROGRAM], env=plain | home, check=True, timeout=60)
    assert not any(tmp_path.iterdir())  # where ONNX Runtime would keep a device id
