"""The words that drove each label.

Each pooled feature is one position's value, so a label's logit is a sum over the positions that
won the max-pool. Pooling a span for each word finds them in the same single pass as the labels.
A word's bag-of-words logits count for it too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from utterly_runtime.arrays import Float32, offsets_of
from utterly_runtime.calls.heads import Head, Heads
from utterly_runtime.calls.model import CallModel
from utterly_runtime.calls.packing import SpannedTokens
from utterly_runtime.calls.records import Call, CallResult, Utterance
from utterly_runtime.calls.scores import CallPredictions
from utterly_runtime.calls.windows import max_pool_spans

_MOST_WORDS = 4
_LEAST_SHARE = 0.25  # of the strongest word's part


class Word(NamedTuple):
    utterance: int
    position: int  # in `text.split()`


Drivers = Mapping[str, Sequence[Word]]  # by label, the strongest first


@dataclass(frozen=True)
class Explained:
    result: CallResult
    call: Drivers
    utterances: Sequence[Drivers]


class _Pool:
    def __init__(self, features: int) -> None:
        self.max_pooled = np.full(features, -np.inf, np.float32)
        self.winners: NDArray[np.int64] = np.zeros(features, np.int64)  # each feature's span

    def take(self, max_pooled: Float32, winners: NDArray[np.int64]) -> None:
        self.winners = np.where(max_pooled > self.max_pooled, winners, self.winners)
        self.max_pooled = np.maximum(max_pooled, self.max_pooled)


def explain(model: CallModel, call: Call) -> Explained:
    tokens, spans = _by_word(model, call)
    architecture, heads = model.settings.architecture, model.heads
    whole, own = _Pool(architecture.features), _Pool(architecture.features)
    logits, drivers, span = [], [], 0
    for _, max_pooled in max_pool_spans(model.engine, [tokens], architecture.receptive_field):
        first = span
        for index, run in groupby(
            spans[span : span + len(max_pooled)], lambda word: word.utterance
        ):
            part = max_pooled[span - first :][: len(list(run))]
            own.take(part.max(axis=0), span + part.argmax(axis=0))
            span += len(part)
            if span == len(spans) or spans[span].utterance != index:
                logits.append(heads.utterance.logits(own.max_pooled[None]))
                (labels,) = heads.utterance.predict(logits[-1]).labels()
                drivers.append(_utterance_drivers(heads.utterance, labels, own, spans))
                whole.take(own.max_pooled, own.winners)
                own = _Pool(architecture.features)
    length, tally = len(tokens.tokens), heads.bag_of_words.tally(tokens.tokens)
    pooled = whole.max_pooled[None]
    of_whole, (unfamiliar,) = heads.predict_calls(
        heads.call.logits(pooled), pooled, [tally], [length]
    )
    of_each = heads.utterance.predict(np.concatenate(logits))
    predicted = CallPredictions(length, of_whole, of_each, unfamiliar, model.bundle.id)
    result = CallResult.of(call, predicted)
    of_call = {label: _call_drivers(heads, label, whole, tokens, spans) for label in result.labels}
    return Explained(result, of_call, drivers)


def _by_word(model: CallModel, call: Call) -> tuple[SpannedTokens, list[Word]]:
    """A span for each word, and one at position -1 for each speaker's token."""
    (tokens,) = model.tokenizer.encode([call.utterances])
    spans, lengths = [], []
    for index, said in enumerate(call.utterances):
        words = [Utterance(said.speaker, word) for word in said.text.split()]
        (alone,) = model.tokenizer.encode([words])
        for position, length in enumerate([1, *(np.diff(alone.bounds) - 1).tolist()], -1):
            if length:
                spans.append(Word(index, position))
                lengths.append(length)
    return SpannedTokens(tokens.tokens, offsets_of(lengths)), spans


def _call_drivers(
    heads: Heads, label: str, pool: _Pool, tokens: SpannedTokens, spans: Sequence[Word]
) -> list[Word]:
    owners, parts = pool.winners, heads.call.evidence(label, pool.max_pooled)
    if heads.bag_of_words.labels:
        counted = heads.bag_of_words.evidence(heads.call.columns[label], tokens.tokens)
        owners = np.append(owners, np.arange(len(spans)).repeat(np.diff(tokens.bounds)))
        parts = np.append(parts, counted)
    return _strongest(owners, parts, spans)


def _utterance_drivers(
    head: Head, labels: Sequence[str], pool: _Pool, spans: Sequence[Word]
) -> Drivers:
    return {n: _strongest(pool.winners, head.evidence(n, pool.max_pooled), spans) for n in labels}


def _strongest(owners: NDArray[np.int64], parts: Float32, spans: Sequence[Word]) -> list[Word]:
    """The words that add most to a logit, whose `parts` each came from the span in `owners`."""
    distinct, places = np.unique(owners, return_inverse=True)
    is_word = np.array([spans[span].position >= 0 for span in distinct.tolist()])
    sums = np.bincount(places, parts) * is_word
    least = max(_LEAST_SHARE * sums.max(), 0)
    strongest = np.argsort(-sums, kind="stable")[:_MOST_WORDS]
    return [spans[distinct[index]] for index in strongest if sums[index] > least]
