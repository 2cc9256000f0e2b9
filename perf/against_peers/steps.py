"""The batches that every model gets, and the training step that every model takes."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from perf.against_peers.grid import Path
from perf.against_peers.meters import Bench, time_laps
from perf.device_batch import DeviceBatch
from perf.gpu.timing import captured
from perf.workloads import token_sequences
from utterly_runtime.calls.graph import CPU_BUDGET, GPU_BUDGET
from utterly_runtime.calls.packing import pack

_SPECIAL_TOKENS = 2  # not drawn: Longformer's library gives its padding token no position
_WARM_UP = (90,)


def parts_of(lengths: Sequence[int], vocabulary: int, bench: Bench) -> list[DeviceBatch]:
    """Each part has as many calls as one of our engines takes at once."""
    sequences = token_sequences(sorted(lengths, reverse=True), vocabulary - _SPECIAL_TOKENS)
    batches = (GPU_BUDGET if bench.gpu else CPU_BUDGET).batches(sequences, lambda s: len(s.tokens))
    packed = [pack(batch) for batch in batches]
    for batch in packed:
        batch.tokens[:] += _SPECIAL_TOKENS
    return [DeviceBatch(batch, bench.device) for batch in packed]


def mixed_precision(path: Path, bench: Bench) -> torch.autocast:
    return torch.autocast(
        bench.device.type, torch.bfloat16, path.precision == "bf16", cache_enabled=False
    )


def time_steps(
    network: nn.Module,
    logits: Callable[[DeviceBatch], tuple[Tensor, Tensor]],
    parts: Callable[[Sequence[int]], list[DeviceBatch]],
    lengths: Sequence[int],
    path: Path,
    bench: Bench,
) -> list[float]:
    """Both heads' losses, the backward pass, clipping and AdamW. Gradients add up over the parts.

    On a GPU the whole step is one CUDA graph, but for a library's forward, which cannot be.
    """
    optimizer = torch.optim.AdamW(network.parameters(), 1e-5, fused=True, capturable=bench.gpu)
    library = path.kind.startswith("library")

    def step(batch: Sequence[DeviceBatch]) -> None:
        optimizer.zero_grad()
        for part in batch:
            with mixed_precision(path, bench):
                loss = part.loss(*logits(part)) / len(batch)
                if library:
                    # Reformer runs its layers again here, and must do so in the same precision.
                    loss.backward()
            if not library:
                loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()

    batch = parts(lengths)
    if bench.gpu and not library:
        return time_laps(captured(lambda: step(batch)).replay, bench, warmups=1)
    step(batch if bench.gpu else parts(_WARM_UP))
    return time_laps(lambda: step(batch), bench, warmups=0)
