"""Fits a bag-of-words model of the call's labels, and blends it with the network's call head."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import median_low

import numpy as np
import torch
from scipy import sparse
from torch import nn

from utterly_models.calls.blending import fit_blend
from utterly_models.calls.corpus import Corpus
from utterly_models.calls.examples import Example, targets_at
from utterly_models.training.linear import Linear, Sparse, fit_linear
from utterly_models.training.privacy import shared_by_records
from utterly_models.training.progress import with_bar
from utterly_models.training.run import Run
from utterly_runtime.arrays import Float32, offsets_of
from utterly_runtime.calls.bag_of_words import BagOfWords

_LEAST_RARITY = 0.1  # of a token that every call has


@dataclass(frozen=True)
class BagOfWordsClassifier:
    """A linear model on TF-IDF, which could label calls by itself."""

    bag_of_words: BagOfWords
    biases: Float32
    loss_left: float  # on the validation data, of the loss of knowing only the labels' shares

    def logits(self, examples: Sequence[Example]) -> Float32:
        return self.bag_of_words([example.content.tokens for example in examples]) + self.biases


def fit_classifier(corpus: Corpus, run: Run) -> BagOfWordsClassifier:
    examples = [e for e in corpus.real if not np.isnan(e.targets["calls"]).any()]
    usual = median_low(len(example.content.tokens) for example in examples)
    rows, held = (_shares(e, corpus.vocabulary.size, usual) for e in (examples, corpus.valid))
    rarity = np.log((1 + len(examples)) / (1 + rows.getnnz(axis=0))) + _LEAST_RARITY
    # A weight for a token that few calls have would show that they have it, and their labels.
    shared = shared_by_records(example.content.tokens.tolist() for example in examples)
    rarity *= np.isin(np.arange(len(rarity)), list(shared))
    # Rows of about length 1, which is what the regression's penalties suit.
    rarity /= np.sqrt(rows.power(2) @ rarity**2).mean() or 1
    rows, held = (own @ sparse.diags(rarity) for own in (rows, held))

    def loss_left(linear: Linear) -> float:
        return fit_blend([linear(held)], corpus).loss

    targets = corpus.tasks["calls"].decide(targets_at("calls", examples)).astype(np.float32)
    progress = partial(with_bar, doing="Fitting the bag-of-words logits", run=run)
    best = fit_linear(rows, targets, lambda own: -loss_left(own), balanced=True, progress=progress)
    table = best.weights * rarity[:, None].astype(np.float32)
    if corpus.tasks["calls"].multi_class:  # a softmax ignores what all labels share
        table -= table.mean(axis=1, keepdims=True)
    return BagOfWordsClassifier(BagOfWords(table, usual), best.biases, loss_left(best))


@torch.no_grad()
def blend(
    classifier: BagOfWordsClassifier, head: nn.Linear, logits: Float32, corpus: Corpus
) -> BagOfWords:
    """Rescales `head`, which gave the validation `logits`, and gives the model to add to it."""
    fitted = fit_blend([logits, classifier.logits(corpus.valid)], corpus)
    own, counted = fitted.weights
    head.weight *= own
    head.bias.mul_(own).add_(
        torch.from_numpy(counted * classifier.biases + fitted.biases).to(head.bias)
    )
    return replace(classifier.bag_of_words, table=classifier.bag_of_words.table * counted)


def _shares(examples: Sequence[Example], vocabulary: int, usual_tokens: int) -> Sparse:
    """Each token's count in each call, divided as `BagOfWords` divides a tally."""
    lengths = np.array([len(example.content.tokens) for example in examples])
    tokens = np.concatenate([example.content.tokens for example in examples])
    entries = ((1 / (lengths + usual_tokens)).repeat(lengths), tokens, offsets_of(lengths))
    rows = sparse.csr_matrix(entries, (len(examples), vocabulary))
    rows.sum_duplicates()
    return rows
