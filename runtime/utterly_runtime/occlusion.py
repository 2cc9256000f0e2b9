"""What calls and tickets share in weighing a word by taking it out."""

import numpy as np

from utterly_runtime.arrays import Float32

# How many times, at most, the network reads a record with words missing.
PASSES = 24

_MOST_WORDS = 4
_LEAST_SHARE = 0.25  # of the strongest word's weight
_LEAST_WEIGHT = 0.01  # a smaller one may be rounding


def strongest(weights: Float32) -> list[int]:
    """The places of the words that are worth showing."""
    least = max(_LEAST_SHARE * weights.max(initial=0), _LEAST_WEIGHT)
    first = np.argsort(-weights, kind="stable")[:_MOST_WORDS]
    return [place for place in first.tolist() if weights[place] >= least]


def softmax_log_odds(logits: Float32, column: int) -> Float32:
    """[n, labels] -> [n]"""
    others = np.logaddexp.reduce(np.delete(logits, column, axis=1), axis=1)
    odds: Float32 = logits[:, column] - others
    return odds
