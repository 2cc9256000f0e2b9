import gc
import json
import multiprocessing
import time
from dataclasses import replace

import numpy as np
import pytest
import torch

pytest.importorskip("transformers")
pytest.importorskip("performer_pytorch")

from perf import record
from perf.against_peers import exports, grid, sheet
from perf.against_peers.__main__ import main
from perf.against_peers.contest import Contest
from perf.against_peers.grid import (
    MINILM,
    MODELS,
    OURS,
    PEERS,
    TARGET,
    Job,
    Path,
    candidates,
    rehearsals,
    winners,
)
from perf.against_peers.meters import Bench, relative_error
from perf.against_peers.pool import Pool
from perf.against_peers.worker import Trials
from perf.synthetic_bundle import synthetic_bundle

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    bundle = synthetic_bundle(tmp_path_factory.mktemp("bundle"), "tiny")
    gc.freeze()  # as in a worker, or each job would spend its time collecting garbage
    yield Bench(CPU, bundle.path, seconds=0, tiny=True, graphs=tmp_path_factory.mktemp("graphs"))
    gc.unfreeze()


class ScriptedPool:
    """Gives each job the time that `milliseconds` says, at once, and notes its orders."""

    def __init__(self, milliseconds, failing_turns=()):
        self.bench, self.turns, self.opened = Bench(CPU, None, seconds=0), [], set()
        self._milliseconds, self._failing_turns = milliseconds, failing_turns

    def open(self, job, seconds):
        self.opened.add(job)
        return {"rough_ms": self._milliseconds(job) / 2, "peak_mb": 7}

    def turn(self, job, seconds):
        self.turns.append(job)
        if len(self.turns) in self._failing_turns:
            return {"failure": "no memory"}
        return {"milliseconds": [self._milliseconds(job)]}

    def close_job(self, job):
        self.opened.remove(job)


def contest_rows(pool, jobs, seconds=3_600):
    rows = sheet.Sheet("unsaved", resume=False)
    Contest(pool, rows, time.monotonic() + seconds, share=1, job_seconds=seconds).run(jobs)
    assert not pool.opened
    return rows.rows["inference"][TARGET]


def inference_jobs(*models):
    return [job for job in candidates("inference", False, True) if job.model in models]


def test_the_fastest_of_each_group_take_five_turns_and_the_rest_get_no_time():
    fastest = {"onnx, fp32", "onnx-dynamic, int8", "library call by call, bf16"}
    pool = ScriptedPool(lambda job: 10 if job.path.name in fastest else 30)
    rows = contest_rows(pool, inference_jobs(OURS, "Reformer"))
    timed = {name: row for name, row in rows["Reformer"].items() if "p50_ms" in row}
    assert timed.keys() == fastest
    assert {(row["samples"], row["p10_ms"]) for row in timed.values()} == {(5, 10)}
    assert [row for name, row in rows["Reformer"].items() if name not in fastest] == [
        {"peak_mb": 7}
    ] * 4
    assert [row["samples"] for row in rows[OURS].values()] == [5, 5]
    assert len(set(pool.turns)) == 5
    assert pool.turns == pool.turns[:5] * 5


def test_a_job_that_fails_in_a_turn_has_its_failure_and_no_time():
    rows = contest_rows(ScriptedPool(lambda _: 10, failing_turns=[5]), inference_jobs(OURS))[OURS]
    assert rows["onnx-int8, int8"] == {"failure": "no memory"}
    assert rows["onnx, fp32"]["samples"] == 5


def test_a_job_whose_turns_would_not_fit_is_left_out():
    pool = ScriptedPool(lambda job: 10 if job.model == OURS else 1e7)
    assert contest_rows(pool, inference_jobs(OURS, "Longformer")).keys() == {OURS}


@pytest.mark.parametrize("mode", grid.MODES)
@pytest.mark.parametrize("gpu", [False, True])
def test_every_model_meets_the_target_before_any_has_a_second_path(gpu, mode):
    assert tuple(job.model for job in candidates(mode, gpu, bf16=gpu)[: len(MODELS)]) == MODELS


def test_only_the_fastest_path_that_was_timed_goes_on_to_another_workload():
    timed = {
        "unpadded, int8": {"failure": "no"},
        "onnx-static, int8": {"peak_mb": 1},
        "onnx, fp32": {"p50_ms": 9},
        "onnx-dynamic, int8": {"p50_ms": 8},
    }
    rows = {"inference": {TARGET: {"Reformer": timed}}}
    assert winners(rows, "inference", "1 chat", False, False) == [
        Job("inference", "1 chat", "Reformer", Path("onnx-dynamic", "int8"))
    ]


def test_every_worker_on_a_gpu_has_rehearsed_and_none_runs_onnx_runtime():
    jobs = [job for mode in grid.MODES for job in candidates(mode, True, True)]
    needed = {replace(j, workload=w).worker for j in jobs for w in grid.workloads(j.mode)}
    assert needed <= {job.worker for job in rehearsals(True)}
    assert not [job for job in jobs if "onnx" in job.path.name]


@pytest.mark.parametrize("mode", grid.MODES)
@pytest.mark.parametrize("model", MODELS)
def test_every_cpu_path_runs_and_is_near_fp32(model, mode, bench, monkeypatch):
    monkeypatch.setitem(grid.WORKLOADS, TARGET, [130, 70])
    trials = Trials()
    for path in grid.paths(model, mode, gpu=False, bf16=False):
        job = Job(mode, TARGET, model, path)
        error = trials.open(job, bench)["error"]
        assert len(trials.turn(job, bench)["milliseconds"]) == 1
        trials.close(job, bench)
        assert error < (0.1 if path.precision == "int8" else 1e-4), path
        assert path.precision != "int8" or error > 1e-5, "nothing was quantised"


def test_kept_graphs_are_used_until_the_code_that_wrote_them_changes(bench, monkeypatch):
    graph = exports.exported(MINILM, bench) / "static.onnx"
    written = graph.read_bytes()
    graph.write_bytes(b"kept")
    exports.exported(MINILM, bench)
    assert graph.read_bytes() == b"kept"
    monkeypatch.setattr(exports, "_digest", lambda: "of other code")
    exports.main([str(bench.graphs), "--tiny", "--models", MINILM])
    assert graph.read_bytes() == written


def test_a_result_that_is_not_finite_is_no_result():
    with pytest.raises(ArithmeticError):
        relative_error([np.array([np.nan])], [np.ones(1)])


def test_a_failure_or_a_dead_worker_loses_that_job_alone(bench):
    good = Job("inference", "1 chat", PEERS[0], Path("unpadded", "fp32"))
    bad = Job("inference", "1 chat", OURS, Path("no such engine", "fp32"))
    pool = Pool(bench)
    try:
        before = set(multiprocessing.active_children())
        pool.start([good])
        [worker] = set(multiprocessing.active_children()) - before
        worker.kill()
        assert pool.open(good, 300) == {"failure": "its process ended with status -9"}
        assert pool.open(good, 0) == {}
        rows = pool.rehearse([bad, good], 300)
    finally:
        pool.close()
    assert "there is no engine" in rows[bad]["failure"]
    assert rows[good]["rough_ms"] > 0


def test_a_resumed_run_keeps_its_rows_and_adds_the_missing(bench, tmp_path, monkeypatch):
    for module in (record, sheet):
        monkeypatch.setattr(module, "RESULTS", tmp_path)
    kept = {"onnx-int8, int8": {"p50_ms": 1.0, "tokens_per_s": 1e6}}
    record.write_result("peers_cpu_tiny", {"inference": {TARGET: {OURS: kept}}})
    options = ["--tiny", "--device", "cpu", "--bundle", str(bench.bundle), "--models", OURS]
    chosen = ["--modes", "inference", "--workloads", TARGET, "1 chat", "--paths", "int8"]
    assert main([*options, *chosen, "--turn-seconds", "0.001", "--resume"]) == 0
    rows = json.loads((tmp_path / "peers_cpu_tiny.json").read_text())["results"]["inference"]
    assert rows[TARGET] == {OURS: kept}
    added = rows["1 chat"][OURS]["onnx-int8, int8"]
    assert added["samples"] >= 5
    assert added["tokens_per_s"] == pytest.approx(252e3 / added["p50_ms"], rel=1e-3)
    assert added["peak_mb"] > 0
