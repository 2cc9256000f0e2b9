"""Rehearses the GPU benchmarks on a CPU: every path of a case must give its exact answer."""

from dataclasses import replace

import pytest
import torch
from torch.overrides import TorchFunctionMode

from perf.gpu import network
from tests.conftest import HAS_GPU
from tests.kernels import interpreter
from utterly_runtime.calls.architecture import PRESETS

if not HAS_GPU:
    interpreter.repair()

pytestmark = [
    pytest.mark.skipif(HAS_GPU, reason="`python -m perf.gpu` runs the real thing"),
    pytest.mark.filterwarnings("ignore:.*Disabling"),  # autocast, for want of CUDA
]

# The second layer has no skip conv. Repeated tokens would tie, and at a tie `segment_reduce` gives
# each the whole of a negative gradient.
TINY = replace(
    PRESETS["tiny"], vocabulary=5_000, kernel_sizes=(3, 5), filters=(8, 16), dilations=(1, 2)
)
LENGTHS = [40, 3, 21]


class CpuForCuda(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.Tensor.cuda:
            return args[0]
        args = ["cpu" if _is_cuda(value) else value for value in args]
        kwargs = {key: "cpu" if _is_cuda(value) else value for key, value in (kwargs or {}).items()}
        return function(*args, **kwargs)


def _is_cuda(value):
    return isinstance(value, str | torch.device) and str(value) == "cuda"


@pytest.fixture(autouse=True)
def rehearsal(monkeypatch):
    monkeypatch.setattr(network, "PRESETS", {"tiny": TINY})
    monkeypatch.setattr(network, "_compiled", lambda function: function)
    monkeypatch.setattr(network, "find_spec", lambda name: None)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    monkeypatch.setattr(torch.cuda, "_lazy_init", lambda: None)
    torch.manual_seed(0)
    with CpuForCuda():
        yield


@pytest.mark.parametrize(("build", "limit"), [(network.inference, 2e-3), (network.training, 1e-4)])
def test_our_network_and_its_rivals_do_the_same_work(build, limit):
    case = build("tiny", LENGTHS)
    exact = case.exact()
    for name, path in {**case.graphed, **case.launched}.items():
        assert (path() - exact).norm() < limit * exact.norm(), name
