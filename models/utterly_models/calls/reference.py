"""A call engine's output from the network as it is trained."""

import torch

from utterly_kernels import span_max_pool
from utterly_models.calls.network import CallNetwork
from utterly_runtime.calls.packing import CallOutput, Packed


@torch.no_grad()
def reference_output(network: CallNetwork, batch: Packed) -> CallOutput:
    """It runs on the network's device, and in its precision."""
    arrays = (batch.tokens, batch.offsets, batch.starts, batch.ends, batch.span_offsets, batch.kept)
    tokens, offsets, starts, ends, span_offsets, kept = (
        torch.tensor(array, device=network.embedding.weight.device) for array in arrays
    )
    backend = network.backend
    spans = span_max_pool(network.encode(tokens, offsets), starts, ends, backend=backend)
    calls = span_max_pool(spans, span_offsets[:-1], span_offsets[1:], backend=backend)
    levels = ((network.utterance_head, spans), (network.call_head, calls))
    logits = (head(rows) if head else rows[:, :0] for head, rows in levels)
    return CallOutput(
        *(t.float().cpu().numpy() for t in (*logits, torch.cat([spans, calls])[kept]))
    )
