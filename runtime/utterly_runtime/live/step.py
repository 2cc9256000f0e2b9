"""The live step: a pure function from a state and new utterances to a state and scores.

It runs the network on the new tokens and the state's tail alone, so its cost does not grow with
the call, and its scores are those of the whole call so far.
"""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np

from utterly_runtime.arrays import Float32, Int32
from utterly_runtime.calls.packing import SpannedTokens
from utterly_runtime.calls.windows import span_maxima
from utterly_runtime.errors import InputError
from utterly_runtime.live.records import RescoredUtterance, StepReply, StepRequest, StepResult
from utterly_runtime.live.state import LiveState, StateFormat

if TYPE_CHECKING:
    from utterly_runtime.calls.model import CallModel


class LiveScorer:
    """Scores the updates of any number of live calls, and remembers none of them."""

    def __init__(self, model: "CallModel") -> None:
        self._model = model
        self._architecture = model.settings.architecture
        self._reach = self._architecture.reach
        self._votes = model.votes
        voted_labels = model.votes.table.shape[1] if model.votes else 0
        self._format = StateFormat(
            self._architecture, model.fingerprint, model.engine.precision, voted_labels
        )

    def step(self, request: StepRequest) -> StepReply:
        """One update by itself."""
        if not request.utterances:
            raise InputError("the update has no utterances")
        state = self.read_state(request.state)
        return self.advance([state], list(self._model.tokenizer.encode([request.utterances])))[0]

    def read_state(self, encoded: bytes) -> LiveState:
        """Raises StartAgainError for another model's state, and InputError for any other fault."""
        return self._format.read(encoded)

    def advance(
        self, states: Sequence[LiveState], tokenized: Sequence[SpannedTokens]
    ) -> list[StepReply]:
        """A reply for each state and its one or more new utterances. The updates share batches."""
        ends = [
            np.concatenate([state.unsettled_ends, new.bounds[1:] + len(state.tail)])
            for state, new in zip(states, tokenized, strict=True)
        ]
        windows = list(map(self._window, states, tokenized, ends))
        pooled = span_maxima(self._model.engine, windows, self._reach)
        return [
            self._reply(states[i], windows[i], ends[i], np.concatenate([m for _, m in parts]))
            for i, parts in groupby(pooled, key=itemgetter(0))
        ]

    def _frontier(self, tokens: Int32) -> int:
        """The first token that a later word can still move."""
        return max(len(tokens) - self._reach.right, 0)

    def _window(self, state: LiveState, new: SpannedTokens, ends: Int32) -> SpannedTokens:
        """Spans from the old frontier on: the utterances, with one cut at the new frontier."""
        tokens = np.concatenate([state.tail, new.tokens])
        bounds = np.union1d([self._frontier(state.tail), self._frontier(tokens)], ends)
        return SpannedTokens(tokens, bounds.astype(np.int32))

    def _reply(
        self, state: LiveState, window: SpannedTokens, ends: Int32, spans: Float32
    ) -> StepReply:
        after = self._next_state(state, window, ends, spans)
        maxima = _by_utterance(state, window, ends, spans)
        first = after.utterances - len(ends)
        first_unsettled = after.utterances - len(after.unsettled_ends)
        utterances = tuple(
            RescoredUtterance(index, *verdict, settled=index < first_unsettled)
            for index, verdict in enumerate(self._model.utterance_head(maxima), first)
        )
        whole = np.maximum(state.call_maxima, spans.max(axis=0, keepdims=True))
        voted = self._votes.logits(after.tally, after.tokens) if self._votes else None
        result = StepResult(
            self._format.fingerprint.hex(),
            self._architecture.causal,
            after.tokens,
            *self._model.call_head(whole, voted)[0],
            utterances,
        )
        return StepReply(self._format.write(after), result)

    def _next_state(
        self, state: LiveState, window: SpannedTokens, ends: Int32, spans: Float32
    ) -> LiveState:
        frontier = self._frontier(window.tokens)
        dropped = max(len(window.tokens) - sum(self._reach), 0)
        settled_spans = spans[: np.searchsorted(window.bounds, frontier)]
        settled = int(np.searchsorted(ends, frontier, side="right"))
        open_start = int(np.searchsorted(window.bounds, ends[settled - 1])) if settled else 0
        open_maxima = settled_spans[open_start:].max(axis=0, initial=0)
        new = window.tokens[len(state.tail) :]
        return LiveState(
            tokens=state.tokens + len(new),
            utterances=state.utterances + len(ends) - len(state.unsettled_ends),
            tail=window.tokens[dropped:],
            unsettled_ends=ends[settled:] - dropped,
            call_maxima=np.maximum(state.call_maxima, settled_spans.max(axis=0, initial=0)),
            open_maxima=open_maxima if settled else np.maximum(open_maxima, state.open_maxima),
            tally=state.tally + self._votes.tally(new) if self._votes else state.tally,
        )


def _by_utterance(state: LiveState, window: SpannedTokens, ends: Int32, spans: Float32) -> Float32:
    """Joins the utterance that was cut in two, and gives the first one its settled part."""
    first_spans = np.concatenate([[0], np.searchsorted(window.bounds, ends[:-1])])
    last_spans = np.searchsorted(window.bounds, ends) - 1
    maxima: Float32 = np.maximum(spans[first_spans], spans[last_spans])
    maxima[0] = np.maximum(maxima[0], state.open_maxima)
    return maxima
