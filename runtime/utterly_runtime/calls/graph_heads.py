"""The tensors that an exported call graph has after its encoder's, with the heads in the graph.

    merges_0, merges_1...  int32 [n, width]   rows of the level before, the first being `maxima`
    span_rows              int32 [S]          rows of `maxima` and all those levels, in a row
    call_rows              int32 [B]          likewise
    kept_rows              int32 [K]          likewise
    utterance_logits       float32 [S, labels], if the model has that level
    call_logits            float32 [B, labels], likewise
    features               float32 [K, features]

Each level takes the maximum over groups of rows, until each span and each sequence has come down to
one. So the graph needs only Gather and ReduceMax, and its work is linear in the pieces.
"""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from utterly_runtime.arrays import Arrays, Int32, padded
from utterly_runtime.calls.graph import PIECE, Encoder
from utterly_runtime.calls.heads import Heads
from utterly_runtime.calls.packing import CallOutput, Packed
from utterly_runtime.calls.pieces import Pieces
from utterly_runtime.engines.graph import Feed, GraphBinding, Signature, TensorSpec

SPAN_ROWS, CALL_ROWS, KEPT_ROWS = "span_rows", "call_rows", "kept_rows"
UTTERANCE_LOGITS, CALL_LOGITS, FEATURES = CallOutput._fields

_FIRST_WIDTH, _LATER_WIDTH = 4, 32  # most utterances have few pieces
_BUCKETS = [4**power for power in range(2, 16)]


@dataclass(frozen=True)
class GraphHeads(GraphBinding[Packed, CallOutput]):
    encoder: Encoder
    heads: Heads
    bucketed: bool = False  # pads every input to a few sizes

    @cached_property
    def merges(self) -> tuple[TensorSpec, ...]:
        tokens, sequences = self.encoder.batch_limits.tokens, self.encoder.batch_limits.sequences
        widths = [_FIRST_WIDTH]
        while prod(widths) < tokens:
            widths.append(_LATER_WIDTH)
        specs = []
        for level, width in enumerate(widths):
            merged = prod(widths[:level])  # pieces in a full row of the level before
            # The last group of each span or sequence that gets this far, and their full groups.
            most = tokens // (merged * PIECE) + sequences + 2 * tokens // (merged * width)
            specs.append(_rows(f"merges_{level}", most, width))
        return tuple(specs)

    @cached_property
    def signature(self) -> Signature:
        tokens, sequences = self.encoder.batch_limits.tokens, self.encoder.batch_limits.sequences
        levels = (
            (_rows(SPAN_ROWS, tokens), UTTERANCE_LOGITS, len(self.heads.utterance.columns)),
            (_rows(CALL_ROWS, sequences), CALL_LOGITS, len(self.heads.call.columns)),
            (_rows(KEPT_ROWS, tokens + sequences), FEATURES, len(self.heads.call.weight)),
        )
        used = [(rows, name, width) for rows, name, width in levels if width]
        outputs = (
            TensorSpec(name, "float32", *((*n, width) for n in (r.smallest, r.usual, r.largest)))
            for r, name, width in used
        )
        inputs = (*self.encoder.signature.inputs, *self.merges, *(rows for rows, _, _ in used))
        return Signature(inputs, tuple(outputs))

    def feed(self, batch: Packed) -> Feed[CallOutput]:
        inputs, pieces = self.encoder.inputs(batch)
        # Each span, and then each sequence, as a range of pieces.
        bounds = np.append(pieces.firsts, np.int32(len(pieces.starts)))
        starts = np.concatenate([bounds[:-1], bounds[batch.span_offsets[:-1]]])
        ends = np.concatenate([bounds[1:], bounds[batch.span_offsets[1:]]])

        rows, unmerged = starts.copy(), np.arange(len(starts))
        rows_before = self.encoder.rows(pieces)
        for spec in self.merges:
            several = ends - starts > 1
            unmerged = unmerged[several]
            groups = Pieces(starts[several], ends[several], spec.largest[1])
            inputs[spec.name] = self._sized(groups.members(), spec)
            starts, ends = groups.firsts, groups.firsts + groups.counts
            rows[unmerged] = rows_before + starts
            rows_before += len(inputs[spec.name])

        spans = len(batch.starts)
        wanted = {SPAN_ROWS: rows[:spans], CALL_ROWS: rows[spans:], KEPT_ROWS: rows[batch.kept]}
        for spec in self.signature.inputs:
            if spec.name in wanted:
                inputs[spec.name] = self._sized(wanted[spec.name], spec)

        def read(outputs: Arrays) -> CallOutput:
            pairs = zip(CallOutput._fields, map(len, wanted.values()), strict=True)
            no_labels = np.zeros((len(rows), 0), np.float32)
            return CallOutput(*(outputs.get(name, no_labels)[:count] for name, count in pairs))

        return Feed(inputs, read)

    def _sized(self, rows: Int32, spec: TensorSpec) -> Int32:
        """No input is empty. The added rows repeat row 0, and nothing reads what they give."""
        size = max(len(rows), 1)
        if self.bucketed:
            size = min(next(n for n in _BUCKETS if n >= size), spec.largest[0])
        return rows if size == len(rows) else padded(rows, size)


def _rows(name: str, most: int, *width: int) -> TensorSpec:
    return TensorSpec(name, "int32", *((n, *width) for n in (1, max(most // 32, 1), most)))
