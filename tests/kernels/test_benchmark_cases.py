"""Rehearses the inference convs' GPU benchmarks in the interpreter."""

from functools import partial

import pytest
import torch

from perf.gpu import kernels, tiles
from tests.conftest import HAS_GPU
from tests.kernels.support import int32, random
from utterly_kernels.conv.shapes import ConvShape

pytestmark = pytest.mark.skipif(HAS_GPU, reason="`python -m perf.gpu` runs the real thing")

LENGTHS = [20, 3]
SHAPE = ConvShape.of(16, 16, (1, 2), 2, False)


@pytest.mark.parametrize(
    "build",
    [
        partial(kernels.tower_conv, 8, LENGTHS, pooled=True, skip=True),
        partial(tiles.conv, SHAPE, LENGTHS),
    ],
    ids=["kernels", "tiles"],
)
def test_every_path_gives_the_exact_answer(monkeypatch, build):
    monkeypatch.setattr(kernels, "on_gpu", int32)
    monkeypatch.setattr(kernels, "_normal", lambda *shape: random(*shape, dtype=torch.float16))
    case = build()
    exact = case.exact()
    assert {"stream" in name for name in case.graphed} == {False, True}
    for name, path in case.graphed.items():
        assert (path() - exact).norm() < 1e-3 * exact.norm(), name
