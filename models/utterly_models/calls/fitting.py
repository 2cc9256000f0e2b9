"""Fits any module that has `CallNetwork`'s forward and call head, and sets its thresholds."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from utterly_models.calls.augmentation import augment, excerpt_tokens, opening
from utterly_models.calls.bag_of_words import blend, fit_classifier
from utterly_models.calls.blending import can_fit_blend
from utterly_models.calls.corpus import Corpus
from utterly_models.calls.distilling import as_student, regression_loss
from utterly_models.calls.examples import Example, digest, network_inputs, targets_at
from utterly_models.calls.graphed_training import fastest_training_forward
from utterly_models.calls.labels import LEVELS, Level, labelled_rows
from utterly_models.calls.loss import LevelLoss
from utterly_models.calls.recipe import Recipe
from utterly_models.calls.thresholds import label_set
from utterly_models.training.loop import fit, has_fast_bf16
from utterly_models.training.plan import Plan
from utterly_models.training.run import Run
from utterly_models.training.sampling import batch_at, steps_per_epoch
from utterly_runtime.arrays import Float32
from utterly_runtime.calls.bag_of_words import BagOfWords
from utterly_runtime.calls.settings import LabelSet

_LEAST_CALL_WEIGHT = 0.03
_MUCH_LEFT = (
    0.2  # of the calls' loss, by the bag of words: from here on, that level has its full weight
)


def fit_calls(
    network: nn.Module, corpus: Corpus, recipe: Recipe, run: Run, *, identity: object = None
) -> BagOfWords | None:
    """Gives the bag-of-words model to add to its call logits, if the recipe has one.

    `identity` tells this network's checkpoints from those of another on the same data.
    """
    if not (recipe.bag_of_words and corpus.tasks["calls"].names):
        _fit(network, corpus, recipe, run, identity, call_weight=1.0)
        return None
    classifier = fit_classifier(corpus, run)
    # What the bag of words explains, the network need not: it learns the utterances instead.
    call_weight = max(round(min(classifier.loss_left / _MUCH_LEFT, 1) ** 2, 2), _LEAST_CALL_WEIGHT)
    _fit(network, corpus, recipe, run, identity, run.process_group.broadcast(call_weight))
    logits = logits_of(network, corpus.valid, recipe.batch_size, run.device)["calls"]
    return blend(classifier, cast(nn.Linear, network.call_head), logits, corpus)


def plan_for(corpus: Corpus, recipe: Recipe) -> Plan:
    """An epoch reads about as many tokens as the calls have, whether in excerpts or whole."""
    lengths = np.array([len(example.content.tokens) for example in corpus.train])
    read = lengths.clip(0, excerpt_tokens(recipe, corpus.tasks["calls"]))
    # An excerpt is at least one whole utterance.
    read = np.maximum(read, lengths // [example.utterances for example in corpus.train])
    draws = round(len(lengths) * lengths.sum() / read.sum())
    return recipe.plan(steps_per_epoch(draws, min(recipe.batch_size, len(lengths))))


def _fit(
    network: nn.Module,
    corpus: Corpus,
    recipe: Recipe,
    run: Run,
    identity: object,
    call_weight: float,
) -> None:
    examples = corpus.train
    weights = {"calls": call_weight, "utterances": recipe.utterance_weight}
    losses = {
        level: LevelLoss(task, targets_at(level, examples), recipe.rare_label_power, run.device)
        for level, task in corpus.tasks.items()
        if task.names
    }
    calls, unknown = corpus.tasks["calls"], corpus.vocabulary.roles.unknown
    widths = {level: own.shape[1] for level, own in examples[0].embeddings.items()}

    def loss_at(step: int) -> Tensor:
        drawn = [examples[i] for i in batch_at(step, len(examples), recipe.batch_size, run.seed)]
        rng = np.random.default_rng([run.seed, step, 1])
        batch = augment(drawn, recipe, rng, calls=calls, unknown_speaker=unknown)
        own = run.process_group.share(batch)
        outputs = dict(zip(LEVELS, forward(*network_inputs(own, run.device)), strict=True))
        logits = {at: outputs[at][:, : len(corpus.tasks[at].names)] for at in losses}
        # A row weighs the same in every process, however the rows fall among them.
        processes = run.process_group.size
        rows = {at: len(labelled_rows(targets_at(at, batch))) / processes for at in losses}
        terms = [
            weights[at] * losses[at](logits[at], targets_at(at, own), rows[at]) for at in losses
        ]
        for level, width in widths.items():
            wanted = np.concatenate([example.embeddings[level] for example in own])
            known = sum(len(labelled_rows(example.embeddings[level])) for example in batch)
            error = regression_loss(outputs[level][:, -width:], wanted, known / processes)
            terms.append(recipe.embedding_weight * weights[level] * error)
        return torch.stack(terms).sum() / len(losses)

    identity = (identity, recipe, call_weight, digest(examples))
    with as_student(network, widths, anchor=corpus.from_teacher):
        forward = fastest_training_forward(network)
        fit(network, loss_at, plan_for(corpus, recipe), run, identity=identity)


@torch.no_grad()
def logits_of(
    network: nn.Module,
    examples: Sequence[Example],
    batch_size: int,
    device: torch.device,
    bag_of_words: BagOfWords | None = None,
) -> dict[Level, Float32]:
    # As in training, so that a GPU has no other kernels to compile.
    with torch.autocast("cuda", torch.bfloat16, device.type == "cuda" and has_fast_bf16(device)):
        batches = [
            network(*network_inputs(examples[start : start + batch_size], device))
            for start in range(0, len(examples), batch_size)
        ]
    levels = zip(LEVELS, zip(*batches, strict=True), strict=True)
    logits = {level: torch.cat(parts).float().cpu().numpy() for level, parts in levels}
    if bag_of_words:
        logits["calls"] += bag_of_words([example.content.tokens for example in examples])
    return logits


def label_sets(
    network: nn.Module,
    corpus: Corpus,
    batch_size: int,
    device: torch.device,
    bag_of_words: BagOfWords | None = None,
) -> dict[Level, LabelSet | None]:
    """Each level's labels as a bundle holds them, with thresholds from the validation data."""
    # Blended for whole calls, the logits are too low on a few words, which the thresholds make up.
    rng, calls = np.random.default_rng(4), corpus.tasks["calls"]
    valid = [*corpus.valid, *(opening(e, calls, rng) for e in corpus.valid if bag_of_words)]
    logits = logits_of(network, valid, batch_size, device, bag_of_words)
    sets: dict[Level, LabelSet | None] = dict.fromkeys(LEVELS)
    for at, task in corpus.tasks.items():
        if task.names:
            blended = at == "calls" and bag_of_words is not None and can_fit_blend(corpus)
            sets[at] = label_set(task, logits[at], targets_at(at, valid), calibrated=blended)
    return sets
