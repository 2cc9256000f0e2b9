"""The live step: a pure function from a state and new utterances to a state and scores.

It runs the network on the new tokens and the state's tail alone, so its cost does not grow with
the call, and its scores are those of the whole call so far.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, SupportsBytes

import numpy as np

from utterly_runtime.arrays import Float32, Int32
from utterly_runtime.calls.packing import SpannedTokens
from utterly_runtime.calls.predictor import CallPredictor
from utterly_runtime.calls.scores import CallPredictions
from utterly_runtime.calls.windows import max_pool_spans
from utterly_runtime.errors import InputError
from utterly_runtime.live.records import StepReply, StepRequest, StepResult
from utterly_runtime.live.state import LiveState, StateFormat


class _Step(NamedTuple):
    """The window's spans are the unsettled utterances, with one cut at the new frontier."""

    before: LiveState
    new_tokens: Int32
    window: SpannedTokens
    ends: Int32  # of the utterances, in the window
    settled: int  # of the utterances, after this step
    is_cut: bool  # whether the next one is two spans, of which the first is settled


class LiveScorer:
    """Scores the updates of any number of live calls, and remembers none of them."""

    def __init__(self, model: CallPredictor) -> None:
        self._model, self._heads, self._id = model, model.heads, model.bundle.id
        architecture = model.settings.architecture
        self._receptive_field, self._causal = architecture.receptive_field, architecture.causal
        self._format = StateFormat(
            architecture,
            model.bundle.fingerprint,
            model.engine.precision,
            model.heads.bag_of_words.labels,
        )

    def step(self, request: StepRequest) -> StepReply:
        """One update by itself."""
        if not request.utterances:
            raise InputError("the update has no utterances")
        (new,) = self._model.tokenizer.encode([request.utterances])
        (reply,) = self.advance([(self.read_state(request.state), new)])
        return reply

    def read_state(self, state: SupportsBytes) -> LiveState:
        """Raises StartAgainError for another model's state, and InputError for any other fault."""
        return self._format.read(state)

    def advance(self, updates: Iterable[tuple[LiveState, SpannedTokens]]) -> Iterator[StepReply]:
        """A reply for each state and its one or more new utterances. The updates share batches."""
        steps = [self._plan(state, new) for state, new in updates]
        windows = [step.window for step in steps]
        parts: list[list[Float32]] = [[] for _ in steps]
        for index, max_pooled in max_pool_spans(self._model.engine, windows, self._receptive_field):
            parts[index].append(max_pooled)
        for step, own in zip(steps, parts, strict=True):
            yield self._reply(step, own[0] if len(own) == 1 else np.concatenate(own))

    def _frontier(self, tokens: Int32) -> int:
        """The first token that a later word can still move."""
        return max(len(tokens) - self._receptive_field.right, 0)

    def _plan(self, state: LiveState, new: SpannedTokens) -> _Step:
        tokens = np.concatenate([state.tail, new.tokens])
        ends = np.concatenate([state.unsettled_ends, new.bounds[1:] + len(state.tail)])
        start, frontier = self._frontier(state.tail), self._frontier(tokens)
        settled = int(ends.searchsorted(frontier, "right"))
        is_cut = frontier > (int(ends[settled - 1]) if settled else start)
        bounds = np.empty(1 + len(ends) + is_cut, np.int32)
        bounds[0], bounds[1 : 1 + settled] = start, ends[:settled]
        bounds[settled + is_cut] = frontier
        bounds[1 + settled + is_cut :] = ends[settled:]
        return _Step(state, new.tokens, SpannedTokens(tokens, bounds), ends, settled, is_cut)

    def _reply(self, step: _Step, spans: Float32) -> StepReply:
        """`spans` are the max-pooled features of the window's spans, and are changed."""
        heads, cut = self._heads, step.settled
        np.maximum(spans[0], step.before.max_pooled[1], out=spans[0])
        after = self._next_state(step, spans)
        whole = np.maximum(np.maximum.reduce(spans, keepdims=True), after.max_pooled[:1])
        if step.is_cut:  # the two halves are joined, and the rows before them close the gap
            np.maximum(spans[cut], spans[cut + 1], out=spans[cut + 1])
            spans[1 : cut + 1] = spans[:cut]
            spans = spans[1:]
        logits = heads.call.logits(whole)
        call, (unfamiliar,) = heads.predict_calls(logits, whole, [after.tally], [after.tokens])
        utterances = heads.utterance.predict(heads.utterance.logits(spans))
        predicted = CallPredictions(after.tokens, call, utterances, unfamiliar, self._id)
        first = after.utterances - len(spans)
        result = StepResult(self._causal, predicted, first, first + step.settled)
        return StepReply(after, result)

    def _next_state(self, step: _Step, spans: Float32) -> LiveState:
        before, tokens = step.before, step.window.tokens
        max_pooled = before.max_pooled.copy()
        if settled_spans := step.settled + step.is_cut:
            np.maximum(max_pooled[0], np.maximum.reduce(spans[:settled_spans]), out=max_pooled[0])
            max_pooled[1] = spans[step.settled] if step.is_cut else 0
        dropped = max(len(tokens) - sum(self._receptive_field), 0)
        return LiveState(
            before.model,
            before.tokens + len(step.new_tokens),
            before.utterances + len(step.ends) - len(before.unsettled_ends),
            tokens[dropped:].copy(),  # a view would keep a long update's tokens alive
            step.ends[step.settled :] - dropped,
            max_pooled,
            before.tally + self._heads.bag_of_words.tally(step.new_tokens),
        )
