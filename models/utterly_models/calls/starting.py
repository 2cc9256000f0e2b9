"""The weights that a call network starts from."""

from collections.abc import Iterable, Mapping, Sequence
from typing import cast

import torch
from torch import Tensor, nn

from utterly_models.calls.corpus import Corpus
from utterly_models.calls.examples import Example, targets_at
from utterly_models.calls.labels import LEVELS, Level, Task
from utterly_models.calls.loss import prior_logits
from utterly_models.calls.network import Block, CallNetwork, Conv
from utterly_models.calls.recipe import Recipe
from utterly_runtime.calls.architecture import Architecture

_FIRST_GAIN = 0.3  # of a block's convs, beside its skip's 1


@torch.no_grad()
def new_network(corpus: Corpus, architecture: Architecture, recipe: Recipe) -> CallNetwork:
    network = CallNetwork(architecture, *corpus.label_counts, dropout=recipe.dropout)
    network.dropout.p = recipe.head_dropout
    start_embeddings(network.embedding.weight, corpus, recipe.embedding_scale)
    start_heads((network.call_head, network.utterance_head), corpus.tasks, corpus.train)
    for conv in network.modules():
        if isinstance(conv, Conv) and recipe.conv_scale is not None:
            conv.direction.normal_(std=recipe.conv_scale)
            conv.length.copy_(conv.direction.square().sum((1, 2), keepdim=True).sqrt())
    if recipe.near_identity:
        _start_near_identity(network, recipe.embedding_scale or 0.0)
    return network


def _start_near_identity(network: CallNetwork, lift: float) -> None:
    """The skips copy a layer's input, so the heads see the embeddings from the first step.

    The first layer's add `lift`, which carries most of an embedding's values over the ReLU.
    """
    for depth, layer in enumerate(network.layers):
        for tower, block in enumerate(cast(Iterable[Block], layer.children())):
            block.conv1.length.fill_(1)
            block.conv2.length.fill_(_FIRST_GAIN)
            block.conv1.bias.zero_()
            block.conv2.bias.zero_()
            if (skip := block.skip) is not None:
                filters, _, inputs = skip.direction.shape
                copied = (tower * filters + torch.arange(filters)) % inputs
                skip.direction.copy_(torch.eye(inputs)[copied, None])
                skip.length.fill_(1)
                skip.bias.fill_(lift if depth == 0 else 0)


@torch.no_grad()
def start_embeddings(table: Tensor, corpus: Corpus, scale: float | None) -> None:
    table.normal_(std=1.0 if scale is None else scale)
    if (given := corpus.embeddings) is None:
        return
    if scale is None:
        table *= given.std()
    else:
        given = given - given.mean(dim=0)
        given *= scale / given.std()
    # The speakers keep their random rows: the spare ones are untrained, and nearly equal.
    roles = corpus.vocabulary.roles
    speakers = [roles.unknown, *roles.tokens.values()]
    random_rows = table[speakers]
    table[:, : given.shape[1]] = given
    table[speakers] = random_rows


@torch.no_grad()
def start_heads(
    heads: Sequence[nn.Linear | None], tasks: Mapping[Level, Task], examples: Sequence[Example]
) -> None:
    """Each label starts at its share of the data, so that no step is spent on learning that."""
    for level, head in zip(LEVELS, heads, strict=True):
        if head is not None:
            prior = prior_logits(tasks[level], targets_at(level, examples))
            head.bias.copy_(torch.from_numpy(prior))
