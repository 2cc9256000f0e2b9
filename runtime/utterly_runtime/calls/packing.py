"""The call engines' contract: a packed token stream in, the logits of its spans and calls out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from utterly_runtime.arrays import Float32, Int32, offsets_of
from utterly_runtime.engines.interface import BatchLimits, Engine

CPU_LIMITS = BatchLimits(tokens=4_096, sequences=64)
GPU_LIMITS = BatchLimits(tokens=32_768, sequences=128)

_NO_ROWS = np.zeros(0, np.int32)


class SpannedTokens(NamedTuple):
    """Tokens that the network reads as one sequence, and the adjoining spans to pool.

    In a whole call the spans are its utterances. Tokens outside the spans are context only.
    """

    tokens: Int32  # [T]
    bounds: Int32  # [S + 1], strictly rising; span s is bounds[s]:bounds[s + 1]


@dataclass(frozen=True)
class Packed:
    """The network max-pools its last layer over each span, and then over each sequence's spans.

    That gives S + B rows of pooled features: span s is row s, and sequence b is row S + b.
    """

    tokens: Int32  # [T]
    offsets: Int32  # [B + 1]
    starts: Int32  # [S], rising; spans are not empty and do not overlap
    ends: Int32  # [S]
    span_offsets: Int32  # [B + 1]; sequence b has the spans span_offsets[b]:span_offsets[b + 1]
    kept: Int32  # [K]: the rows that the caller must merge with others, and so wants back


class CallOutput(NamedTuple):
    """A level that the model was not trained for has logits with no columns."""

    utterance_logits: Float32  # [S, utterance labels]
    call_logits: Float32  # [B, call labels], before the bag-of-words logits
    features: Float32  # [K, features]


CallEngine = Engine[Packed, CallOutput]


def pack(sequences: Sequence[SpannedTokens], kept: Int32 = _NO_ROWS) -> Packed:
    offsets = offsets_of([len(sequence.tokens) for sequence in sequences])
    span_offsets = offsets_of([len(sequence.bounds) - 1 for sequence in sequences])
    if len(sequences) == 1:  # as a live update usually is
        tokens, bounds = sequences[0]
        return Packed(tokens, offsets, bounds[:-1], bounds[1:], span_offsets, kept)
    shifts = offsets[:-1].repeat(span_offsets[1:] - span_offsets[:-1])
    return Packed(
        np.concatenate([sequence.tokens for sequence in sequences]),
        offsets,
        np.concatenate([sequence.bounds[:-1] for sequence in sequences]) + shifts,
        np.concatenate([sequence.bounds[1:] for sequence in sequences]) + shifts,
        span_offsets,
        kept,
    )
