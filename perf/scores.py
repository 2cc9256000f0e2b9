"""How far two paths' results for the same calls lie apart."""

from collections.abc import Iterable

import numpy as np

from utterly_runtime.calls.records import CallResult


def score_error(got: CallResult, expected: CallResult) -> float:
    """The largest difference in a score, at either level. Infinite if the transcripts differ."""
    if _transcript(got) != _transcript(expected):
        return float("inf")
    return float(np.abs(np.subtract(_scores(got), _scores(expected))).max())


def largest_score_error(got: Iterable[CallResult], expected: Iterable[CallResult]) -> float:
    """NaN if any score is."""
    return float(np.max([score_error(*pair) for pair in zip(got, expected, strict=True)]))


def _transcript(call: CallResult) -> list[tuple[str, str]]:
    return [(utterance.speaker, utterance.text) for utterance in call.utterances]


def _scores(call: CallResult) -> list[float]:
    levels = (call.scores, *(utterance.scores for utterance in call.utterances))
    return [score for level in levels for score in level.values()]
