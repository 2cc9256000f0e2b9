"""A summary of calls."""

from collections import Counter
from typing import Any

from utterly.checking.summary import Summary, commonest_first, spread
from utterly_readers.reader import Found
from utterly_runtime.calls.records import Call


class CallSummary(Summary):
    def __init__(self) -> None:
        super().__init__()
        self._counts: Counter[str] = Counter()
        self._speakers: Counter[str] = Counter()
        self._call_labels: Counter[str] = Counter()
        self._utterance_labels: Counter[str] = Counter()
        self._utterances: Counter[int] = Counter()
        self._words: Counter[int] = Counter()
        self._utterance_words: Counter[int] = Counter()

    def add(self, found: Found[Call]) -> None:
        call, said = found.record, found.record.utterances
        self.remember(found, (own.text for own in said))
        words = [len(own.text.split()) for own in said]
        self._counts.update(
            utterances=len(said),
            empty_utterances=words.count(0),
            timed_utterances=sum(own.start_ms is not None for own in said),
            labelled_calls=int(bool(call.labels)),
            labelled_utterances=sum(bool(own.labels) for own in said),
        )
        self._speakers.update(own.speaker for own in said)
        self._call_labels.update(call.labels or ())
        self._utterance_labels.update(label for own in said for label in own.labels or ())
        self._utterances[len(said)] += 1
        self._words[sum(words)] += 1
        self._utterance_words.update(words)

    def details(self) -> dict[str, Any]:
        return {
            **self._counts,
            "lengths": {
                "utterances_a_call": spread(self._utterances),
                "words_a_call": spread(self._words),
                "words_an_utterance": spread(self._utterance_words),
            },
            "speakers": commonest_first(self._speakers),
            "call_labels": commonest_first(self._call_labels),
            "utterance_labels": commonest_first(self._utterance_labels),
        }
