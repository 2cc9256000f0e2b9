"""Models in other processes, and in threads."""

import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import pytest

import utterly
from tests.bundles import random_call_bundle, random_calls
from tests.ticket_bundles import random_ticket_bundle, random_tickets
from utterly import BundleError

CALLS, TICKETS = random_calls([40, 1, 300]), random_tickets([4, 9])


@pytest.fixture
def model(tmp_path):
    return utterly.load(random_call_bundle(tmp_path / "calls").path, "onnx", threads=2)


def copy_of(model):
    return pickle.loads(pickle.dumps(model))


def test_a_pool_gives_the_same_results_and_is_not_hung_by_a_missing_bundle(model, tmp_path):
    router = utterly.load(random_ticket_bundle(tmp_path / "tickets").path, "onnx")
    assert len(pickle.dumps(model)) < 1_000
    with get_context("spawn").Pool(1) as pool:
        assert pool.apply_async(router.route, [TICKETS]).get(100) == router.route(TICKETS)
        model.bundle.path.rename(tmp_path / "moved")
        with pytest.raises(BundleError, match=f"cannot load the model {model.bundle.id}"):
            pool.apply_async(model.analyze, [CALLS]).get(100)
        (tmp_path / "moved").rename(model.bundle.path)
        assert pool.apply_async(model.analyze, [CALLS]).get(100) == model.analyze(CALLS)


def test_threads_share_one_load_and_get_the_same_results(model):
    copies = [copy_of(model), copy_of(model)] * 4
    with ThreadPoolExecutor(8) as threads:
        results = list(threads.map(lambda own: own.analyze(CALLS), copies))
    assert results == [model.analyze(CALLS)] * 8
    assert copies[0].engine is copies[1].engine is copy_of(copies[0]).engine


def test_a_bundle_that_has_changed_is_refused(model, tmp_path):
    copy = copy_of(model)
    shutil.rmtree(model.bundle.path)
    other = random_call_bundle(model.bundle.path, seed=1)
    with pytest.raises(BundleError, match=f"now holds another model, {other.id}"):
        copy.analyze(CALLS)


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_worker_in_another_folder_finds_a_relative_path(model, tmp_path, monkeypatch, is_moved):
    monkeypatch.chdir(tmp_path)
    copy = copy_of(utterly.load("calls", "onnx"))
    (worker := tmp_path / "worker").mkdir()
    if is_moved:
        (tmp_path / "calls").rename(worker / "calls")
    monkeypatch.chdir(worker)
    assert copy.analyze(CALLS) == model.analyze(CALLS)


def test_a_starter_is_found_wherever_the_worker_has_installed_it():
    starter = utterly.load(engine="onnx", kind="tickets")
    elsewhere = pickle.dumps(starter).replace(b"starters", b"STARTERS")
    assert pickle.loads(elsewhere).route(TICKETS) == starter.route(TICKETS)


def test_a_model_with_a_part_replaced_does_not_pass_for_its_bundles(model):
    with pytest.raises(pickle.PicklingError, match="only a model as"):
        pickle.dumps(replace(model, settings=replace(model.settings, call_labels=None)))


FORKS = """
import multiprocessing, os, signal, sys, threading
import utterly

model, done = utterly.load(sys.argv[1], "onnx", threads=2), threading.Event()
calls = [{"utterances": [{"speaker": "agent", "text": "my parcel is late " * 900}]}]
expected = model.analyze(calls)

def keep_busy():
    while not done.is_set():
        model.analyze(calls)

(busy := threading.Thread(target=keep_busy, daemon=True)).start()
with model.tokenizer._words._lock:  # as if that thread had it just now
    if not (child := os.fork()):
        signal.alarm(60)
        sys.exit(model.analyze(calls) != expected)  # frees every object, as os._exit would not
assert os.waitpid(child, 0)[1] == 0
with multiprocessing.get_context("fork").Pool(2) as pool:
    done.set()
    busy.join()
    assert pool.map(model.analyze, [calls] * 3) == [expected] * 3
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_a_fork_in_the_midst_of_work_runs_and_exits(model):
    subprocess.run([sys.executable, "-c", FORKS, model.bundle.path], check=True, timeout=120)
