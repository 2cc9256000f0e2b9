"""Compares an exported fp16 network with its bundle's own fp32 graph, across its whole profile."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterly_runtime.arrays import offsets_of
from utterly_runtime.bundle import Kind
from utterly_runtime.calls.kind import CallKind
from utterly_runtime.calls.packing import CallEngine, SpannedTokens, pack
from utterly_runtime.calls.windows import max_pool_spans
from utterly_runtime.engines.graph import RunGraph
from utterly_runtime.engines.interface import BatchLimits
from utterly_runtime.errors import SetupError
from utterly_runtime.kinds import SomeKind
from utterly_runtime.serving.layout import Graph
from utterly_runtime.tickets.kind import TicketKind
from utterly_runtime.tickets.packing import PART_WORDS, PackedTickets, TicketEngine

# Errors as shares of the right values' own peak and RMS. TensorRT's convs may accumulate in fp16,
# which by itself comes to 8e-3 and 4e-3 in the `large` preset.
PEAK_TOLERANCE = 2e-2
RMS_TOLERANCE = 1e-2

_Comparison = tuple[str, NDArray[Any], NDArray[Any]]  # what it is, what was given, what is right


def check_network(run: RunGraph, kind: SomeKind, graph: Graph) -> float:
    """The largest error, as a share of its tensor's peak. Raises where it is more than rounding."""
    worst = 0.0
    for what, given, right in _COMPARISONS[kind.bundle.kind](kind.graph_engine(run, graph), kind):
        error = np.abs(given - right)
        peak = float(error.max() / np.abs(right).max())
        rms = float(np.linalg.norm(error) / np.linalg.norm(right))
        if not (peak <= PEAK_TOLERANCE and rms <= RMS_TOLERANCE):  # NaN fails too
            raise SetupError(
                f"the plan's {what} differ from the bundle's by {peak:.2%} at most and {rms:.2%} "
                f"in RMS, where {PEAK_TOLERANCE:.0%} and {RMS_TOLERANCE:.0%} are allowed"
            )
        worst = max(worst, peak)
    return worst


def _batches(batch_limits: BatchLimits, longest: int) -> dict[str, list[int]]:
    """The sequences' lengths in each batch that is checked."""
    longest = min(longest, batch_limits.tokens)
    each, rest = divmod(batch_limits.tokens, batch_limits.sequences)
    return {
        "the smallest batch": [1],
        "a mixed batch": [97, 1, 30, 2],
        "the longest sequence": [longest],
        "a full batch": [each + (index < rest) for index in range(batch_limits.sequences)],
    }


def _compare_calls(engine: CallEngine, kind: CallKind) -> Iterator[_Comparison]:
    architecture = kind.settings.architecture
    reference, rng = kind.onnx_engine("fp32"), np.random.default_rng(0)

    def sequence(length: int, spans: int) -> SpannedTokens:
        cuts = np.sort(rng.choice(length - 1, spans - 1, replace=False)) + 1
        tokens = rng.integers(architecture.vocabulary, size=length, dtype=np.int32)
        return SpannedTokens(tokens, np.array([0, *cuts, length], np.int32))

    for name, lengths in _batches(engine.batch_limits, engine.batch_limits.tokens).items():
        # A span for each token gives the most pieces, and hides no wrong token behind a maximum.
        batch = [sequence(n, n if len(lengths) > 1 else 1 + n // 200) for n in lengths]
        pooled = max_pool_spans(reference, batch, architecture.receptive_field)
        spans = np.concatenate([features for _, features in pooled])
        packed = pack(batch, kept=np.arange(len(spans) + len(batch), dtype=np.int32))
        given = engine(packed)
        yield f"features for {name}", given.features, kind.heads.output(packed, spans).features
        # A logit may be a small difference of large terms, so its own features are the input here.
        right = kind.heads.output(packed, given.features[: len(spans)])
        if right.utterance_logits.size:
            yield f"utterances' logits for {name}", given.utterance_logits, right.utterance_logits
        if right.call_logits.size:
            yield f"calls' logits for {name}", given.call_logits, right.call_logits


def _compare_tickets(engine: TicketEngine, kind: TicketKind) -> Iterator[_Comparison]:
    architecture = kind.settings.architecture
    reference, rng = kind.onnx_engine("fp32"), np.random.default_rng(0)
    for name, lengths in _batches(engine.batch_limits, PART_WORDS).items():
        offsets = offsets_of(length if architecture.embedding else 0 for length in lengths)
        batch = PackedTickets(
            rng.standard_normal((offsets[-1], architecture.embedding), np.float32) / 2,
            offsets,
            rng.standard_normal((len(lengths), architecture.continuous), np.float32),
            rng.integers(2, size=(len(lengths), architecture.categorical)).astype(np.float32),
        )
        given, right = engine(batch), reference(batch)
        yield f"logits for {name}", given.logits, right.logits
        if architecture.embedding:
            yield f"attention weights for {name}", given.attention, right.attention


_COMPARISONS: dict[Kind, Callable[..., Iterator[_Comparison]]] = {
    "calls": _compare_calls,
    "tickets": _compare_tickets,
}
