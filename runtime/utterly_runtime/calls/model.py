"""Text in, labels out, on any engine."""

from collections.abc import Iterable

from utterly_runtime.calls.predictor import CallPredictor
from utterly_runtime.calls.records import CallLike, CallResult, as_calls
from utterly_runtime.live.call import LiveCall
from utterly_runtime.live.step import LiveScorer


class CallModel(CallPredictor):
    def analyze(self, calls: Iterable[CallLike]) -> list[CallResult]:
        """One result for each call, in order."""
        records = list(as_calls(calls))
        predicted = self.predict(self.tokenizer.encode(call.utterances for call in records))
        return [CallResult.of(*pair) for pair in zip(records, predicted, strict=True)]

    def live(self) -> LiveCall:
        """Starts a live call that is scored in this process."""
        return LiveCall(LiveScorer(self).step)
