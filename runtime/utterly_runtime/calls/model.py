"""Text in, labels out, on any engine."""

from collections.abc import Iterable, Iterator
from itertools import starmap

from utterly_runtime.calls.evidence import explain_call
from utterly_runtime.calls.joined import JoinedUtterances
from utterly_runtime.calls.predictor import CallPredictor
from utterly_runtime.calls.records import Call, CallLike, CallResult, as_calls
from utterly_runtime.calls.scores import CallPredictions
from utterly_runtime.errors import InputError
from utterly_runtime.evidence import ExplainedCall
from utterly_runtime.live.call import LiveCall
from utterly_runtime.live.step import LiveScorer
from utterly_runtime.tables.methods import AnalyzesTables


class CallModel(CallPredictor, AnalyzesTables):
    def analyze(self, calls: Iterable[CallLike]) -> list[CallResult]:
        """One result for each call, in order."""
        records = list(as_calls(calls))
        predicted = self.predict_joined(starmap(_joined, enumerate(records)))
        return [CallResult.of(*pair) for pair in zip(records, predicted, strict=True)]

    def explain(self, calls: Iterable[CallLike]) -> list[ExplainedCall]:
        """The results of `analyze`, each with the words that its labels rest on."""
        return [explain_call(self, result) for result in self.analyze(calls)]

    def predict_joined(self, calls: Iterable[JoinedUtterances]) -> Iterator[CallPredictions]:
        """In order, as arrays."""
        return self.predict(self.tokenizer.encode_joined(calls))

    def live(self) -> LiveCall:
        """Starts a live call that is scored in this process."""
        return LiveCall(LiveScorer(self).step)


def _joined(index: int, call: Call) -> JoinedUtterances:
    try:
        return JoinedUtterances.of(call.utterances)
    except InputError as error:
        raise InputError(f"calls[{index}]: {error}") from None
