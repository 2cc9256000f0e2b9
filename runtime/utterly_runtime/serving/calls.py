"""The `calls` model."""

from collections.abc import Iterable, Iterator, Sequence

from utterly_runtime.calls.joined import JoinedUtterances
from utterly_runtime.calls.kind import CallKind
from utterly_runtime.calls.packing import SpannedTokens
from utterly_runtime.calls.scores import CallPredictions
from utterly_runtime.serving.front import Front
from utterly_runtime.serving.layout import Version
from utterly_runtime.serving.metrics import Metrics
from utterly_runtime.serving.remote import remote_model
from utterly_runtime.wire import Outputs, Tensors
from utterly_runtime.wire.calls import encode_call_result
from utterly_runtime.wire.utterances import decode_utterances


class CallsFront(Front[JoinedUtterances, SpannedTokens, CallPredictions]):
    def open(self, version: Version, metrics: Metrics) -> None:
        self._model = remote_model(CallKind(version.bundle), version.deployment, metrics)

    def read(self, tensors: Tensors) -> JoinedUtterances:
        return decode_utterances(tensors)

    def tokenize(self, items: Sequence[JoinedUtterances]) -> Iterator[tuple[SpannedTokens, int]]:
        return ((call, len(call.tokens)) for call in self._model.tokenizer.encode_joined(items))

    def answer(self, items: Iterable[SpannedTokens]) -> Iterable[CallPredictions]:
        return self._model.predict(items)

    def write(
        self, item: JoinedUtterances, answer: CallPredictions, wanted: Sequence[str]
    ) -> Outputs:
        return encode_call_result(item, answer, wanted)
