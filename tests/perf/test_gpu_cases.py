"""Rehearses the GPU benchmarks on a CPU: every path of a case must give its exact answer."""

from dataclasses import replace

import pytest
import torch
from torch.overrides import TorchFunctionMode

from perf.gpu import network, text_to_labels
from perf.report import gpu
from perf.report.results import Results
from tests.conftest import HAS_GPU
from tests.gpu_rehearsal import rehearse
from tests.perf.results import write
from utterly.starters import starter
from utterly_runtime.calls.architecture import PRESETS

pytestmark = [
    pytest.mark.skipif(HAS_GPU, reason="`python -m perf.gpu` runs the real thing"),
    pytest.mark.filterwarnings("ignore:.*Disabling"),  # autocast, for want of CUDA
]

# The second layer has no skip conv. Repeated tokens would tie, and at a tie `segment_reduce` gives
# each the whole of a negative gradient.
TINY = replace(
    PRESETS["tiny"], vocabulary=5_000, kernel_sizes=(3, 5), filters=(8, 16), dilations=(1, 2)
)
LEAST = replace(TINY, filters=(8,), dilations=(2,))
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


@pytest.fixture
def rehearsal(monkeypatch, tmp_path):
    rehearse(monkeypatch, tmp_path)
    monkeypatch.setattr(network, "PRESETS", {"tiny": TINY, "least": LEAST})
    monkeypatch.setattr(network, "_compiled", lambda function: function)
    monkeypatch.setattr(network, "find_spec", lambda name: None)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    monkeypatch.setattr(torch.cuda, "_lazy_init", lambda: None)
    torch.manual_seed(0)
    with CpuForCuda():
        yield


def assert_all_agree(case, limit):
    exact = case.exact()
    for name, path in {**case.graphed, **case.launched}.items():
        assert (path() - exact).norm() < limit * exact.norm(), name


@pytest.mark.usefixtures("rehearsal")
def test_every_path_and_its_rivals_give_the_same_logits():
    case = network.inference("least", LENGTHS)
    assert sum(name.startswith("triton") for name in case.graphed) == 4
    assert {"cudnn", "cudnn_compiled", "cudnn_folded"} < set(case.graphed)
    assert set(case.launched) == {"eager", "engine"}
    assert_all_agree(case, 2e-3)


@pytest.mark.usefixtures("rehearsal")
def test_our_training_step_and_its_rivals_give_the_same_gradient():
    assert_all_agree(network.training("tiny", LENGTHS), 1e-4)


def test_text_to_labels_runs_in_processes_and_fills_its_row(tmp_path):
    workload = text_to_labels.Workload(starter("calls"), "cpu", LENGTHS, rounds=2)
    figures = text_to_labels.measure(workload, [1, 2])
    assert figures["score_error"] < 1e-6
    assert min(figures["network_tokens_per_s"], *figures["tokens_per_s"].values()) > 0

    assert list(gpu.targets(Results(tmp_path)))[-1].cells[3] == "not measured"
    figures |= {"network_tokens_per_s": 1000, "tokens_per_s": {"1": 100, "2": 600}}
    write(tmp_path, "gpu_text_to_labels", figures, gpu="NVIDIA H100")
    assert list(gpu.targets(Results(tmp_path)))[-1].cells[2:4] == ("60%", "met")
    assert "| From text, in 2 | 600 | 60% |" in gpu.tables(Results(tmp_path))["gpu_text_to_labels"]


def test_text_to_labels_says_why_it_is_skipped(monkeypatch, capsys):
    monkeypatch.setattr(text_to_labels, "find_spec", lambda name: name != "msgspec" or None)
    assert text_to_labels.main() == 0
    assert capsys.readouterr().out == "Text to labels is skipped: it needs msgspec.\n"
