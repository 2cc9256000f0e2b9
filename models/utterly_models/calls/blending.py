"""How much to trust each of several models' logits for the call's labels, from validation data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import optimize

from utterly_models.calls.corpus import Corpus
from utterly_models.calls.examples import targets_at
from utterly_models.calls.labels import labelled_rows
from utterly_models.calls.loss import LevelLoss, prior_logits
from utterly_runtime.arrays import Float32

# Towards the plain mean, in calls. Calls that are all right would ask for endless weights.
_PULL = 0.2
# With fewer, one wrong label could set every weight to 0.
_FEWEST_CALLS = 50


@dataclass(frozen=True)
class Blend:
    weights: tuple[float, ...]  # of each model's logits
    biases: Float32  # [labels]
    loss: float  # 1 for knowing only the labels' shares


def can_fit_blend(corpus: Corpus) -> bool:
    return len(labelled_rows(targets_at("calls", corpus.valid))) >= _FEWEST_CALLS


def fit_blend(logits: Sequence[Float32], corpus: Corpus) -> Blend:
    """One weight for each model, one for the labels' priors and a shift; or else the plain mean."""
    task, known = corpus.tasks["calls"], targets_at("calls", corpus.train)
    targets = targets_at("calls", corpus.valid)
    loss = LevelLoss(task, known, 0.0, torch.device("cpu"))
    prior = prior_logits(task, known)
    terms = torch.tensor(np.stack(np.broadcast_arrays(*logits, prior, 1.0), axis=-1))
    even = np.array([1 / len(logits)] * len(logits) + [0, 0])
    pull = _PULL / len(labelled_rows(targets))

    @torch.enable_grad()
    def cost(point: Float32) -> tuple[float, Float32]:
        weights = torch.tensor(point, requires_grad=True)
        value = loss(terms @ weights, targets)
        (slope,) = torch.autograd.grad(value, weights)
        away = point - even
        return value.item() + pull * (away @ away) / 2, slope.numpy() + pull * away

    bounds = [(0, None)] * len(logits) + [(None, None)] * 2
    fits = can_fit_blend(corpus)
    best = optimize.minimize(cost, even, jac=True, bounds=bounds).x if fits else even
    *weights, of_prior, shift = best.tolist()
    left = loss(terms @ torch.tensor(best), targets).item()
    return Blend(tuple(weights), of_prior * prior + shift, left)
