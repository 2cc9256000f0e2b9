"""The torch engine for calls: on a CPU, and with its GPU code rehearsed on CPU tensors."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from tests.call_batches import assert_right, random_batch, random_network
from tests.conftest import HAS_GPU
from tests.gpu_rehearsal import BATCH_LIMITS, RehearsedGpu, rehearse
from utterly_models.calls.engine import TorchEngine
from utterly_models.calls.gpu import candidates
from utterly_models.calls.gpu.inputs import Bucket
from utterly_models.calls.gpu.paths import Paths
from utterly_models.calls.gpu.runner import Runner
from utterly_models.gpu.proof import prove
from utterly_models.gpu.trials import WHOLE
from utterly_runtime.calls.architecture import Architecture
from utterly_runtime.calls.packing import GPU_LIMITS
from utterly_runtime.errors import InputError, SetupError

# A skip conv first, as in the presets; and a causal network that has one later instead.
BOTH_WAYS = Architecture(50, 12, (2, 3), (8, 16), (1, 2))
CAUSAL = Architecture(50, 8, (2, 3), (8, 8), (1, 2), causal=True)
SHAPES = [([40], 15), ([1, 20, 3], 1), ([9, 30], 7, 4), ([38], 100), ([16] * 4, 5)]


@pytest.fixture
def rehearsal(monkeypatch, tmp_path):
    rehearse(monkeypatch, tmp_path)


def engine_of(network, name):
    return TorchEngine(network.architecture, network.folded_weights(), "cpu", name)


@pytest.mark.parametrize("labels", [(3, 4), (0, 4), (3, 0)])
def test_a_cpu_gives_logits_and_the_kept_rows(labels):
    network = random_network(BOTH_WAYS, *labels)
    engine, batch = engine_of(network, "torch"), random_batch(network, [9, 30], 7)
    output = engine(batch)
    assert engine.precision == "fp32"
    assert [array.shape for array in output] == [(7, labels[1]), (2, labels[0]), (3, 32)]
    assert_right(network, batch, output, 1e-5)


@pytest.mark.parametrize("name", ["triton", "cudnn"])
def test_a_cpu_refuses_the_gpu_engines(name):
    with pytest.raises(SetupError, match=f"the {name} engine needs a CUDA GPU"):
        engine_of(random_network(CAUSAL), name)


@pytest.mark.skipif(HAS_GPU, reason="test_call_engine_gpu.py runs the real thing")
@pytest.mark.usefixtures("rehearsal")
def test_every_path_passes_its_trials_and_runs_other_weights_and_batches():
    network, gpu = random_network(CAUSAL), RehearsedGpu()
    weights = network.folded_weights()
    proof = prove(TorchEngine.candidates(CAUSAL, weights, gpu))
    assert proof.faults == []
    wholes = [trial for trial in proof.trials if trial.part == WHOLE]
    assert [trial.path for trial in wholes] == [
        "cudnn",
        "triton_packed",
        "triton_packed_pooled",
        "triton_stream",
        "triton_stream_pooled",
    ]
    served = [trial for trial in proof.trials if proof.serves(trial)]
    assert served[-1] is wholes[-1]
    assert {trial.part: trial.tile for trial in served[:-1]} == wholes[-1].kernels
    rivals = [t for t in proof.trials if t.part == "layer 1 conv1: stream 16>8"]
    assert [proof.serves(trial) for trial in rivals] == [False, True]  # the later is the faster

    paths, batch = Paths(CAUSAL, weights, gpu.like), random_batch(network, [9, 1, 30], 11, 0)
    for trial in wholes:
        with gpu.working():
            output = Runner(paths.open(trial), paths.heads, gpu, BATCH_LIMITS).launch(batch)()
        assert_right(network, batch, output)


@pytest.mark.usefixtures("rehearsal")
@pytest.mark.parametrize(
    ("architecture", "labels"), [(BOTH_WAYS, (3, 4)), (CAUSAL, (0, 4)), (BOTH_WAYS, (3, 0))]
)
def test_outputs_stay_right_as_batches_and_sizes_change(monkeypatch, architecture, labels):
    monkeypatch.setattr(candidates, "_SIZE_DIVISORS", (2, 1))
    network = random_network(architecture, *labels)
    engine = engine_of(network, "cudnn")
    assert engine.precision == "fp16"
    batches = [random_batch(network, *shape) for shape in SHAPES] * 2
    for batch, output in zip(batches, list(engine.run_all(batches)), strict=True):
        assert_right(network, batch, output)
    assert list(engine.run_all([])) == []


@pytest.mark.usefixtures("rehearsal")
def test_the_next_batch_is_launched_before_the_last_is_waited_for(monkeypatch):
    network = random_network(BOTH_WAYS)
    engine, events, mark = engine_of(network, "cudnn"), [], RehearsedGpu.mark

    def noted_mark(gpu):
        index, wait = sum(event == "launch" for event, _ in events), mark(gpu)
        events.append(("launch", index))
        return lambda: (events.append(("wait", index)), wait())

    monkeypatch.setattr(RehearsedGpu, "mark", noted_mark)
    outputs = engine.run_all([random_batch(network, [20], 5)] * 9)
    next(outputs), next(outputs)
    assert events == [("launch", 0), ("launch", 1), ("wait", 0), ("launch", 2), ("wait", 1)]


@pytest.mark.usefixtures("rehearsal")
def test_threads_share_an_engine_while_a_generator_lies_abandoned():
    network = random_network(BOTH_WAYS)
    engine = engine_of(network, "cudnn")
    batches = [random_batch(network, [length, 40 - length], 9) for length in range(1, 25)]
    abandoned = engine.run_all(batches)
    next(abandoned)
    with ThreadPoolExecutor(4) as threads:
        outputs = list(threads.map(engine, batches, timeout=60))
    for batch, output in zip([*batches, batches[1]], [*outputs, next(abandoned)], strict=True):
        assert_right(network, batch, output)


def test_indices_out_of_range_never_reach_the_device():
    network = random_network(CAUSAL)
    engine, batch = engine_of(network, "torch"), random_batch(network, [20], 5)
    with pytest.raises(InputError, match="outside the vocabulary"):
        engine(replace(batch, tokens=batch.tokens + 50))
    with pytest.raises(InputError, match="kept row"):
        engine(replace(batch, kept=np.array([5], np.int32)))
    with pytest.raises(InputError, match="larger than"):
        engine(random_batch(network, [1] * 65, 1))


def test_buckets_are_few_and_waste_little():
    network = random_network(CAUSAL)
    lengths = range(2_048, 32_769, 256)
    buckets = [Bucket.holding(random_batch(network, [n], 15), 40, GPU_LIMITS) for n in lengths]
    assert all(n <= bucket.rows < 1.25 * n for n, bucket in zip(lengths, buckets, strict=True))
    assert len(set(buckets)) == 17
