"""A process that has been paused must not give its late answer to a later request."""

import os
import signal
import subprocess
import sys
import time

import pytest

from tests.server.commands import processes_naming
from tests.server.gates import Gates
from tests.server.stock import Stock, result_of, status_of
from tests.servers import export_repository, running_server, wait_until
from utterly import Client

PAUSED = """
import ctypes, os, signal, time
from utterly_runtime.serving.watchdog import Watchdog

def pause():
    os.kill(os.getpid(), signal.SIGSTOP)

def hold_the_gil(seconds):
    ctypes.PyDLL(None).sleep(seconds)

watchdog = Watchdog()
time.sleep(0.3)
{}
print("answered")
"""
# What the process does, for how many seconds it is paused, and whether it may answer.
STORIES = {
    "in a batch": ("with watchdog: pause()", 0.8, False),
    "as its answer is sent": ("with watchdog: pass\npause()", 0.8, False),
    "while its batch waits": ("pause()\nwith watchdog: pass", 1.0, False),
    "after holding the GIL": ("with watchdog: hold_the_gil(1), pause()", 1.0, False),
    "while idle": ("with watchdog: pass\ntime.sleep(1), pause()", 1.1, True),
    "long before a batch": ("pause(), time.sleep(1.5)\nwith watchdog: pass", 1.1, True),
    "never, but slow": ("with watchdog: hold_the_gil(2), time.sleep(1)", 0, True),
    "never, but the server is": ("with watchdog: pass\nhold_the_gil(2)\nwith watchdog: 0", 0, True),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the server runs only on Linux")
@pytest.mark.parametrize(("story", "seconds", "answers"), STORIES.values(), ids=STORIES)
def test_a_process_ends_if_the_server_may_have_given_up_on_it(story, seconds, answers):
    command = [sys.executable, "-c", PAUSED.format(story)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        if seconds:
            os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            time.sleep(seconds)
            process.send_signal(signal.SIGCONT)
        ending = process.stdout.read(), process.wait()
    assert ending == (("answered\n", 0) if answers else ("", -signal.SIGALRM))


def test_no_caller_gets_the_answer_of_a_batch_that_was_given_up(tmp_path, ticket_bundle):
    repository = export_repository(tmp_path / "models", [ticket_bundle], threads=1)
    gates = Gates(repository, tmp_path)
    with running_server(repository) as server, Stock(server.grpc) as stock:
        (front,) = processes_naming(f"{repository}/tickets_front/")
        with gates.under_way(stock, "tickets", {"text": ["mine"], "features": [""]}) as first:
            os.kill(front, signal.SIGSTOP)
            assert "not healthy" in str(first.exception())
            second = stock.send("tickets", text=["yours"], features=[""])
            time.sleep(0.3)  # for it to reach the front
        os.kill(front, signal.SIGCONT)
        assert status_of(second) != "OK", result_of(second)["text"]

        wait_until(lambda: server.restarts)
        with Client(server.grpc, retries=10**9) as client:
            assert client.route([{"text": "yours"}])[0].text == "yours"
