"""The words that each label of a call rests on, by occlusion.

Taking out one word at a time would cost the square of a call's length. But a word moves only the
features near it, so one pass takes out every `PASSES`th word. The tokens that are nearest to a
missing word are its cell, and the word is weighed by what the max-pool gives with that one cell
changed. The bag-of-words logits are worked out exactly.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from utterly_runtime.arrays import Float32, Int32
from utterly_runtime.calls.bag_of_words import BagOfWords
from utterly_runtime.calls.heads import Head
from utterly_runtime.calls.packing import SpannedTokens
from utterly_runtime.calls.predictor import CallPredictor
from utterly_runtime.calls.records import CallResult, Utterance
from utterly_runtime.calls.windows import max_pool_spans
from utterly_runtime.calls.words import Words, words_in
from utterly_runtime.evidence import CallEvidence, CallSpan, ExplainedCall, explained_call
from utterly_runtime.occlusion import PASSES, strongest

_Places = NDArray[np.intp]
_WHOLE_CALL = -1  # in place of an utterance


class _Pass(NamedTuple):
    """The call is cut into pieces, wherever a cell or an utterance begins."""

    missing: _Places  # [cells]: words
    starts: Int32  # [pieces]: tokens of the whole call
    cells: _Places  # [pieces]
    rest: SpannedTokens  # the tokens that stay, with a span for each piece


def explain_call(model: CallPredictor, result: CallResult) -> ExplainedCall:
    """Adds evidence to a result. The network reads the call up to `PASSES` + 1 times."""
    said = [Utterance(own.speaker, own.text) for own in result.utterances]
    (tokens,) = model.tokenizer.encode([said])
    words = words_in([own.text for own in said], model.tokenizer)
    rows = [result.labels, *(own.labels for own in result.utterances)]
    labels = dict(enumerate(rows, _WHOLE_CALL))
    weighed: dict[tuple[int, str], list[tuple[_Places, Float32]]] = {}
    if any(labels.values()):
        for owner, label, missing, weights in _weigh(model, tokens, words, labels):
            weighed.setdefault((owner, label), []).append((missing, weights))
    spans = [
        {label: _spans(words, weighed.get((owner, label), ())) for label in own}
        for owner, own in labels.items()
    ]
    return explained_call(result, CallEvidence(spans[0], tuple(spans[1:])))


def _spans(words: Words, weighed: Sequence[tuple[_Places, Float32]]) -> tuple[CallSpan, ...]:
    if not weighed:
        return ()
    places, weights = map(np.concatenate, zip(*weighed, strict=True))
    where = np.stack([words.utterance[places], words.start[places], words.end[places]], axis=1)
    return tuple(
        CallSpan(utterance, start, end, round(float(weights[row]), 4))
        for row in strongest(weights)
        for utterance, start, end in [where[row].tolist()]
    )


def _weigh(
    model: CallPredictor, tokens: SpannedTokens, words: Words, labels: dict[int, tuple[str, ...]]
) -> Iterator[tuple[int, str, _Places, Float32]]:
    """Yields an utterance or the whole call, one of its labels, some words and their weights."""
    heads, field = model.heads, model.settings.architecture.receptive_field
    passes = [_pass(tokens, words, first) for first in range(min(PASSES, len(words.start)))]
    fine = np.union1d(tokens.bounds, words.first_token)
    sequences = [SpannedTokens(tokens.tokens, fine), *(own.rest for own in passes)]
    pooled = (
        np.concatenate([part for _, part in parts])
        for _, parts in groupby(max_pool_spans(model.engine, sequences, field), itemgetter(0))
    )
    intact = next(pooled)
    for own, changed in zip(passes, pooled, strict=True):
        before = np.maximum.reduceat(intact, fine.searchsorted(own.starts))  # [pieces, features]
        if labels[_WHOLE_CALL]:
            firsts = own.cells.searchsorted(np.arange(len(own.missing)))
            cells = np.maximum.reduceat(before, firsts), np.maximum.reduceat(changed, firsts)
            logits = _logits(heads.call, *cells)
            if heads.bag_of_words.labels:
                logits += _counted(heads.bag_of_words, tokens.tokens, words, own.missing)
            for label in labels[_WHOLE_CALL]:
                odds = heads.call.log_odds(logits, label)
                yield _WHOLE_CALL, label, own.missing, odds[0] - odds[1:]
        edges = own.starts.searchsorted(tokens.bounds)
        for utterance, of_utterance in labels.items():
            if of_utterance and utterance != _WHOLE_CALL:
                pieces = slice(*edges[utterance : utterance + 2])
                logits = _logits(heads.utterance, before[pieces], changed[pieces])
                for label in of_utterance:
                    odds = heads.utterance.log_odds(logits, label)
                    yield utterance, label, own.missing[own.cells[pieces]], odds[0] - odds[1:]


def _pass(tokens: SpannedTokens, words: Words, first: int) -> _Pass:
    missing = np.arange(first, len(words.start), PASSES)
    cell_starts = np.append(np.int32(0), words.first_token[missing[1:] - PASSES // 2])
    # No piece is left empty: a speaker's token or another word comes before each missing one.
    bounds = np.union1d(tokens.bounds, cell_starts)
    edges = np.zeros(len(tokens.tokens) + 1, np.int32)
    edges[words.first_token[missing]], edges[words.end_token[missing]] = 1, -1
    stays = edges[:-1].cumsum() == 0
    staying_before = np.append(0, stays.cumsum()).astype(np.int32)
    cells = cell_starts.searchsorted(bounds[:-1], side="right") - 1
    return _Pass(
        missing, bounds[:-1], cells, SpannedTokens(tokens.tokens[stays], staying_before[bounds])
    )


def _logits(head: Head, before: Float32, changed: Float32) -> Float32:
    """Of the max-pool over n rows: as they were, and then with each in turn changed. [1 + n]"""
    nothing = np.full_like(before[:1], -np.inf)
    earlier = np.maximum.accumulate(np.concatenate([nothing, before]))
    later = np.maximum.accumulate(np.concatenate([nothing, before[:0:-1]]))[::-1]
    each = np.maximum(changed, np.maximum(earlier[:-1], later))
    return head.logits(np.concatenate([earlier[-1:], each]))


def _counted(bag: BagOfWords, tokens: Int32, words: Words, missing: _Places) -> Float32:
    """The bag-of-words logits of the whole call, and then without each of n words. [1 + n]"""
    tally = bag.tally(tokens)
    places = zip(words.first_token[missing], words.end_token[missing], strict=True)
    gone = [tokens[:0], *(tokens[first:end] for first, end in places)]
    return np.array([bag.logits(tally - bag.tally(own), len(tokens) - len(own)) for own in gone])
