"""Two processes against one. Run as a program, this file is `utterly` in fp32 and
without dropout.
"""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch

from tests.labelled_calls import labelled_calls, without_utterance_labels, write_calls
from utterly.cli import main
from utterly_models.calls.recipe import RECIPES
from utterly_models.calls.training import train_call_model
from utterly_models.training import loop
from utterly_models.training.run import Run
from utterly_runtime.bundle import WEIGHTS
from utterly_runtime.calls.architecture import PRESETS

# Each process draws its own dropout and, in bf16, rounds its own sums. Nothing else differs.
RECIPE = replace(RECIPES["tiny"], dropout=0.0, head_dropout=0.0, batch_size=5, max_steps=6)


def test_two_processes_take_the_steps_that_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "has_fast_bf16", lambda device: False)
    # An odd batch, and labels that fall unevenly: a mean of the processes' means would be wrong.
    calls = [without_utterance_labels(c) if c.id % 3 else c for c in labelled_calls(30)]
    data = write_calls(tmp_path / "train.jsonl", calls)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    torchrun += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    train = ["train", "calls", data, "--valid", data, "-o", tmp_path / "model", "--device", "cpu"]
    team = subprocess.run(
        [*torchrun, "--local-addr", "127.0.0.1", "-m", __name__, *train],
        cwd=Path(__file__).parents[3],
        env=os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
    )
    assert team.returncode == 0, team.stderr
    assert team.stderr.count("on cpu (2 processes)") == team.stderr.count("Wrote") == 1

    def joined(weights):
        return np.concatenate([weights[name].ravel() for name in sorted(weights)], dtype=float)

    def alone(recipe):
        run = Run(torch.device("cpu"))
        return joined(train_call_model(calls, calls, PRESETS["tiny"], recipe, run).weights)

    two = joined(safetensors.numpy.load_file(tmp_path / "model" / WEIGHTS))
    one, start = alone(RECIPE), alone(replace(RECIPE, learning_rate=0.0, max_steps=1))
    assert np.linalg.norm(two - one) < 0.01 * np.linalg.norm(one - start)


if __name__ == "__main__":
    RECIPES["tiny"], loop.has_fast_bf16 = RECIPE, lambda device: False
    sys.exit(main())
