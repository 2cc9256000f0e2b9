"""Text in, labels out, on any engine."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import safetensors.numpy

from utterly_runtime.bundle import VOTES, WEIGHTS, Bundle
from utterly_runtime.calls.heads import Head
from utterly_runtime.calls.packing import CallEngine, SpannedTokens
from utterly_runtime.calls.records import Call, CallLike, CallResult, UtteranceResult, as_calls
from utterly_runtime.calls.scores import Scores
from utterly_runtime.calls.settings import CallSettings, LabelSet
from utterly_runtime.calls.tokenizer import TOKENIZER, CallTokenizer
from utterly_runtime.calls.votes import Votes
from utterly_runtime.calls.windows import pooled_batches
from utterly_runtime.live.call import LiveCall
from utterly_runtime.live.step import LiveScorer


@dataclass(frozen=True)
class CallModel:
    settings: CallSettings
    tokenizer: CallTokenizer
    engine: CallEngine
    call_head: Head
    utterance_head: Head
    fingerprint: str  # of the bundle
    votes: Votes | None = None

    @classmethod
    def from_bundle(cls, bundle: Bundle, engine: CallEngine) -> "CallModel":
        settings = bundle.settings("calls", CallSettings)
        weights = safetensors.numpy.load(bundle.read(WEIGHTS))

        def head(name: str, labels: LabelSet | None) -> Head:
            if labels is None:
                return Head.untrained(settings.architecture.features)
            return Head(labels, weights[f"{name}.weight"], weights[f"{name}.bias"])

        return cls(
            settings,
            CallTokenizer(bundle.read(TOKENIZER).decode(), settings.roles),
            engine,
            head("call_head", settings.call_labels),
            head("utterance_head", settings.utterance_labels),
            bundle.fingerprint,
            Votes.from_bytes(bundle.read(VOTES)) if VOTES in bundle else None,
        )

    def analyze(self, calls: Iterable[CallLike]) -> list[CallResult]:
        """One result for each call, in order."""
        records = list(as_calls(calls))
        return self.label(records, list(self.tokenizer.encode(c.utterances for c in records)))

    def live(self) -> LiveCall:
        """Starts a live call that is scored in this process."""
        return LiveCall(LiveScorer(self).step)

    def label(self, calls: Sequence[Call], tokenized: Sequence[SpannedTokens]) -> list[CallResult]:
        """`analyze`, for a caller that has the tokens already."""
        architecture = self.settings.architecture
        # The utterances tile a call, so its maximum is the maximum of theirs.
        whole = np.full((len(calls), architecture.features), -np.inf, np.float32)
        labels: list[tuple[str, ...]] = []
        scores: list[Scores] = []
        for maxima, rows_of in pooled_batches(self.engine, tokenized, architecture.reach):
            for index, rows in rows_of.items():
                np.maximum(whole[index], maxima[rows].max(axis=0), out=whole[index])
            new_labels, new_scores = self.utterance_head.decide(maxima)
            labels += new_labels
            scores += new_scores
        voted = self.votes([read.tokens for read in tokenized]) if self.votes else None
        verdicts = self.call_head(whole, voted)
        said = chain.from_iterable(call.utterances for call in calls)
        utterances = map(UtteranceResult.of, said, labels, scores)
        return [
            CallResult(
                call.id, len(read.tokens), *verdict, tuple(islice(utterances, len(call.utterances)))
            )
            for call, read, verdict in zip(calls, tokenized, verdicts, strict=True)
        ]
