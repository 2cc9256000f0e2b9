"""Keeps a live call's scores in step with its transcript. It decides what to send, and never waits.

Its owner calls `begin`, then answers each of `next_request` with `accept` or `refuse`. It may stop
at any point: the next `begin` goes on from what has been accepted.
"""

from typing import NamedTuple

from utterly_runtime.calls.records import CallResult, Utterance, UtteranceResult
from utterly_runtime.calls.scores import Labels, Predictions
from utterly_runtime.errors import InputError
from utterly_runtime.live.amazon import Event, Turns
from utterly_runtime.live.checkpoints import Checkpoints
from utterly_runtime.live.records import (
    LabelChange,
    SegmentId,
    StartAgainError,
    StepReply,
    StepRequest,
    StepResult,
)
from utterly_runtime.live.transcript import Segment, Transcript

# About 2,000 tokens, so that a recovery does not hold up other calls' updates.
_BYTES_A_REQUEST = 8_000
_UTTERANCES_A_REQUEST = 256
_UTTERANCES_WITHOUT_A_STOP = 8
# In a rolling update the next replica may still hold a state's model, and a refusal is cheap.
_TRIES_A_STATE = 6
_MOST_RESTARTS = 8


class _Scored(NamedTuple):
    segment: Segment
    labels: Labels
    predictions: Predictions  # of the step that last scored it
    row: int


class Session:
    def __init__(self) -> None:
        self.transcript = Transcript()
        self._turns = Turns()
        self._checkpoints = Checkpoints()
        self._latest: StepResult | None = None
        self._scored: dict[SegmentId, _Scored] = {}
        self._unrevised = 0  # leading segments that this model has scored as they now read
        self._reported: dict[SegmentId | None, Labels] = {}
        self._unreported: set[SegmentId] = set()
        self._restarts = self._refusals = 0
        self._most_utterances: int | None = None  # in a request, once a larger one was refused

    @property
    def model(self) -> str | None:
        return self._latest.predicted.model if self._latest else None

    def put_event(self, event: Event) -> None:
        for t in self._turns.feed(event):
            self.transcript.put(t.id, t.speaker, t.text, t.start_ms, t.end_ms, t.final)

    def begin(self) -> None:
        revised = self.transcript.revised_ids()
        unchanged = self.transcript.commit()
        for id in revised & self._scored.keys():
            # A new time, or a partial made final, is scored already.
            if self.transcript[id].words == self._scored[id].segment.words:
                self._scored[id] = self._scored[id]._replace(segment=self.transcript[id])
        self._checkpoints.rewind(unchanged)
        self._unrevised = min(self._unrevised, unchanged)
        self._restarts, self._refusals, self._most_utterances = 0, 0, None

    def next_request(self) -> StepRequest | None:
        start, state, _ = self._checkpoints.latest
        left = len(self.transcript.segments) - start
        if left == 0:
            return None
        # While replicas hold different models, only a single request is sure to get through.
        at_once = self._restarts > 1
        if not at_once and left > _UTTERANCES_WITHOUT_A_STOP:
            # Stop short, to have a state near the end for the next revision.
            left = min(left - left // 4, _UTTERANCES_A_REQUEST)
        left = min(left, self._most_utterances or left)
        utterances: list[Utterance] = []
        size = 0
        for segment in self.transcript.segments[start : start + left]:
            size += len(segment.utterance.text.encode(errors="replace"))
            if utterances and size > _BYTES_A_REQUEST and not at_once:
                break
            utterances.append(segment.utterance)
        return StepRequest(state, utterances, self.model)

    def accept(self, request: StepRequest, reply: StepReply) -> None:
        result, self._refusals = reply.result, 0
        if self._latest and result.predicted.model != self._latest.predicted.model:
            self._unrevised = 0
        predictions, segments = result.predicted.utterances, self.transcript.segments
        for row, labels in enumerate(predictions.labels()):
            index = result.first_index + row
            # Scored again in another window, a score on its threshold could round the other way.
            if not (result.causal and index < self._unrevised):
                segment = segments[index]
                self._scored[segment.id] = _Scored(segment, labels, predictions, row)
                if labels != self._reported.get(segment.id, ()):
                    self._unreported.add(segment.id)
        end = self._checkpoints.latest.utterances + len(request.utterances)
        self._latest, self._unrevised = result, max(self._unrevised, end)
        self._checkpoints.add(end, reply.state, result.settled)

    def refuse(self, request: StepRequest, error: InputError | StartAgainError) -> None:
        """Finds another way to send it, or else raises the error."""
        if isinstance(error, StartAgainError):
            self._refusals += 1
            if self._refusals == _TRIES_A_STATE:
                self._restarts, self._refusals = self._restarts + 1, 0
                self._checkpoints.rewind(0)
                self._unrevised = 0
            if self._restarts > _MOST_RESTARTS:
                raise error
        elif len(request.utterances) > 1:
            self._most_utterances = len(request.utterances) // 2
        else:
            # Left in the transcript, this segment would fail every later update.
            refused = self.transcript.segments[self._checkpoints.latest.utterances]
            earlier = self._scored.get(refused.id)
            self.transcript.take_back(refused.id, earlier.segment if earlier else None)
            raise InputError(f"segment {refused.id!r}: {error}") from None

    def changes(self) -> list[LabelChange]:
        """What differs from the last report: the segments in their order, then the call."""
        scored = [self._scored[id] for id in self._unreported]
        scored.sort(key=lambda s: s.segment.position)
        self._unreported.clear()
        labelled: list[tuple[SegmentId | None, Labels]] = [(s.segment.id, s.labels) for s in scored]
        if self._latest:
            labelled.append((None, self._latest.predicted.call.labels()[0]))
        return [
            self._report(id, labels)
            for id, labels in labelled
            if set(labels) != set(self._reported.get(id, ()))
        ]

    def _report(self, id: SegmentId | None, labels: Labels) -> LabelChange:
        before, self._reported[id] = self._reported.get(id, ()), labels
        added = tuple(label for label in labels if label not in before)
        removed = tuple(label for label in before if label not in labels)
        return LabelChange(id, labels, added, removed)

    def settled(self) -> list[SegmentId]:
        """A partial's words may yet change, so only a state from before the first one counts."""
        segments = self.transcript.segments
        finals = next((at for at, s in enumerate(segments) if not s.final), len(segments))
        return [segment.id for segment in segments[: self._checkpoints.within(finals).settled]]

    def result(self) -> CallResult:
        if self._latest is None:
            return CallResult(None, 0, (), {}, ())
        scored = (self._scored[segment.id] for segment in self.transcript.segments)
        utterances = tuple(
            UtteranceResult.of(segment.utterance, labels, predictions.scores_of(row))
            for segment, labels, predictions, row in scored
        )
        tokens, call, _, unfamiliar, model = self._latest.predicted
        labels, scores = call.labels()[0], call.scores_of(0)
        return CallResult(None, tokens, labels, scores, utterances, unfamiliar, model)
