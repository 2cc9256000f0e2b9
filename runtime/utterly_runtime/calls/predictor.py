"""Tokens in, predictions out: what whole calls, live calls and the server's fronts all run on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from utterly_runtime.bundle import Bundle
from utterly_runtime.calls.heads import Heads
from utterly_runtime.calls.packing import CallEngine, SpannedTokens
from utterly_runtime.calls.scores import CallPredictions
from utterly_runtime.calls.settings import CallSettings
from utterly_runtime.calls.tokenizer import CallTokenizer
from utterly_runtime.calls.windows import call_logits
from utterly_runtime.reopening import Reopenable


@dataclass(frozen=True, repr=False)
class CallPredictor(Reopenable):
    settings: CallSettings
    tokenizer: CallTokenizer
    engine: CallEngine
    heads: Heads
    bundle: Bundle

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.bundle.path}, in {self.engine.precision}>"

    def predict(self, calls: Iterable[SpannedTokens]) -> Iterator[CallPredictions]:
        """In order. `calls` is drawn from while the network runs."""
        heads, receptive_field = self.heads, self.settings.architecture.receptive_field
        for sequences, of_calls, of_utterances, features in call_logits(
            self.engine, heads, calls, receptive_field
        ):
            lengths = [len(sequence.tokens) for sequence in sequences]
            tallies = [heads.bag_of_words.tally(sequence.tokens) for sequence in sequences]
            whole, unfamiliar = heads.predict_calls(of_calls, features, tallies, lengths)
            utterances = heads.utterance.predict(of_utterances)
            end = 0
            for row, sequence in enumerate(sequences):
                start, end = end, end + len(sequence.bounds) - 1
                yield CallPredictions(
                    lengths[row],
                    whole.rows(row, row + 1),
                    utterances.rows(start, end),
                    unfamiliar[row],
                    self.bundle.id,
                )
