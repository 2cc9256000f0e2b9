"""What a network costs: arithmetic, time and memory, on one batch."""

import copy
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from perf.against_peers.meters import Bench, Memory, time_laps
from perf.experiments.trials import Figures
from utterly_models.calls.examples import Example, network_inputs
from utterly_models.calls.fitting import logits_of
from utterly_models.calls.graphed_training import fastest_training_forward
from utterly_models.calls.network import Conv
from utterly_models.training.loop import has_fast_bf16


def gflops(network: nn.Module, batch: Sequence[Example]) -> float:
    """For one example's forward pass. Counted on the CPU, where torch sees every product."""
    on_cpu = copy.deepcopy(network).cpu().eval()
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        logits_of(on_cpu, batch, 1, torch.device("cpu"))
    counts = counter.get_flop_counts()["Global"]
    macs = sum(n for op, n in counts.items() if op != torch.ops.aten.convolution)
    # Torch's count for our convs would take in the zeros between sequences.
    taps = sum(conv.direction.numel() for conv in on_cpu.modules() if isinstance(conv, Conv))
    tokens = sum(len(example.content.tokens) for example in batch)
    return float(macs + 2 * taps * tokens) / len(batch) / 1e9


def time_and_memory(
    network: nn.Module, batch: Sequence[Example], device: torch.device, seconds: float
) -> Figures:
    """Medians for the batch, and the peak of its forward and backward pass above the weights."""
    bench = Bench(device, Path(), seconds)
    memory, forward = Memory(bench), fastest_training_forward(network)

    def train() -> None:
        network.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, has_fast_bf16(device)):
            logits, _ = forward(*network_inputs(batch, device))
        logits.sum().backward()

    network.train()
    training, peak = time_laps(train, bench, warmups=1), memory.peak_mb
    network.eval()
    inference = time_laps(lambda: logits_of(network, batch, len(batch), device), bench, warmups=1)
    return {"training_ms": median(training), "inference_ms": median(inference), "peak_mb": peak}
