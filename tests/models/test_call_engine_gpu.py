"""Needs only torch, triton, numpy and pytest, so that it runs on a bare GPU machine."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.call_batches import assert_right, random_batch, random_network
from utterly_models.calls.engine import TorchEngine
from utterly_models.gpu.device import gpu_of
from utterly_models.gpu.proof import prove
from utterly_runtime.calls.architecture import PRESETS

pytestmark = pytest.mark.gpu

SHAPES = [
    ([340], 15, 150),
    ([1, 200, 3], 1),
    ([90], 100),
    ([4096] * 8, 700),
    ([310, 2890, 1204, 777], 15),
    ([100] * 128, 9),
    ([4096] * 8, 1),
    ([300], 15),
]


@pytest.mark.parametrize(("preset", "causal"), [("tiny", True), ("small", False), ("large", False)])
def test_every_path_is_right_and_the_engines_match_float64(preset, causal, monkeypatch, tmp_path):
    monkeypatch.setenv("UTTERLY_CACHE", str(tmp_path))
    architecture = replace(PRESETS[preset], causal=causal, vocabulary=1000)
    network = random_network(architecture).cuda()
    weights = network.folded_weights()
    assert prove(TorchEngine.candidates(architecture, weights, gpu_of("cuda"))).faults == []

    batches = [random_batch(network, *shape) for shape in SHAPES]
    for name in ("triton", "cudnn"):
        engine = TorchEngine(architecture, weights, "cuda", name)
        with ThreadPoolExecutor(4) as threads:  # some capture graphs while others wait for results
            shared = list(threads.map(engine, batches))
        for batch, output, again in zip(batches, shared, engine.run_all(batches), strict=True):
            assert_right(network, batch, output, 5e-3)
            assert all((first == second).all() for first, second in zip(output, again, strict=True))
