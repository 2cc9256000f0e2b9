"""A command that is stopped, or whose disk is full, ends with at most one line."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.bundles import EXAMPLE_CALLS

# `analyze`, with one stage that would never end in the place of loading its model.
PROGRAM = """
import hashlib, os, pathlib, signal, sys, tempfile, time, utterly.cli
from utterly.output import open_output
from utterly_runtime.stopping import nothing_to_unwind

def begun():
    print(flush=True)

def native():
    with open_output(pathlib.Path("report.html"), []):
        begun(), hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)

def holding_the_gil():
    with nothing_to_unwind():
        begun(), sum(range(10**15))

def with_scratch():
    with tempfile.TemporaryDirectory(dir="."):
        try:
            begun(), time.sleep(600)
        except KeyboardInterrupt as error:
            raise ImportError("as a library's import would have it") from error

def after_a_worker_was_ended():
    if not (child := os.fork()):
        os.kill(os.getpid(), signal.SIGTERM)
    assert os.wait() == (child, signal.SIGTERM)
    time.sleep(1.5), native()

utterly.load = lambda *_, **__: globals()[os.environ["STAGE"]]()
signal.signal(signal.SIGINT, signal.default_int_handler)  # which a background job lacks
sys.exit(utterly.cli.main())
"""


@pytest.mark.parametrize(
    ("stage", "stop", "status"),
    [
        ("after_a_worker_was_ended", signal.SIGINT, 130),
        ("holding_the_gil", signal.SIGINT, -signal.SIGINT),
        ("with_scratch", signal.SIGTERM, 143),
    ],
)
def test_a_signal_ends_any_stage_quietly(tmp_path, stage, stop, status):
    with subprocess.Popen(
        [sys.executable, "-c", PROGRAM, "analyze", EXAMPLE_CALLS],
        cwd=tmp_path,
        env=os.environ | {"STAGE": stage},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        try:
            assert process.stdout.readline() == b"\n"
            process.send_signal(stop)
            assert (process.wait(20), process.stderr.read()) == (status, b"")
        finally:
            process.kill()
    assert not any(tmp_path.iterdir())


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_standard_output_is_named():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "utterly", "analyze", EXAMPLE_CALLS]
        ended = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    (line,) = ended.stderr.splitlines()
    assert ended.returncode == 1
    assert line.endswith("No space left on device: 'standard output'")
