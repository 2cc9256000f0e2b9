"""The batches that every model gets, and the training step that every model takes."""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn

from perf.against_peers.grid import Path
from perf.against_peers.meters import Bench
from perf.device_batch import DeviceBatch
from perf.gpu.timing import captured
from perf.workloads import token_sequences
from utterly_runtime.arrays import Float32
from utterly_runtime.calls.packing import CPU_LIMITS, GPU_LIMITS, SpannedTokens, pack

_SPECIAL_TOKENS = 2  # not drawn: Longformer's library gives its padding token no position
_WARM_UP = (90,)


def calls_of(lengths: Sequence[int], vocabulary: int) -> list[SpannedTokens]:
    """Longest first."""
    calls = token_sequences(sorted(lengths, reverse=True), vocabulary - _SPECIAL_TOKENS)
    return [SpannedTokens(call.tokens + _SPECIAL_TOKENS, call.bounds) for call in calls]


def parts_of(lengths: Sequence[int], vocabulary: int, bench: Bench) -> list[DeviceBatch]:
    """Each part has as many calls as one of our engines takes at once."""
    batch_limits = GPU_LIMITS if bench.gpu else CPU_LIMITS
    batches = batch_limits.batches(calls_of(lengths, vocabulary), lambda call: len(call.tokens))
    return [DeviceBatch(pack(batch), bench.device) for batch in batches]


def on_host(logits: Iterable[Tensor]) -> list[Float32]:
    return [level.float().cpu().numpy() for level in logits]


def mixed_precision(path: Path, bench: Bench) -> torch.autocast:
    return torch.autocast(
        bench.device.type, torch.bfloat16, path.precision == "bf16", cache_enabled=False
    )


class Replay:
    """A CUDA graph, with the work that it was captured from: that owns the tensors in it."""

    def __init__(self, work: Callable[[], object]) -> None:
        self._work, self._graph = work, captured(work)

    def __call__(self) -> None:
        self._graph.replay()


def training_step(
    network: nn.Module,
    logits: Callable[[DeviceBatch], tuple[Tensor, Tensor]],
    parts: Callable[[Sequence[int]], list[DeviceBatch]],
    lengths: Sequence[int],
    path: Path,
    bench: Bench,
) -> Callable[[], object]:
    """Both heads' losses, the backward pass, clipping and AdamW. Gradients add up over the parts.

    On a GPU the whole step is one CUDA graph, but for a library's forward, which cannot be.
    """
    optimizer = torch.optim.AdamW(network.parameters(), 1e-5, fused=True, capturable=bench.gpu)
    library = path.kind.startswith("library")

    def step(batch: Sequence[DeviceBatch]) -> None:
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
        optimizer.zero_grad()

    batch = parts(lengths)
    if bench.gpu and not library:
        return Replay(lambda: step(batch))
    step(batch if bench.gpu else parts(_WARM_UP))
    return lambda: step(batch)
