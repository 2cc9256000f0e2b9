"""Puts each group of records into words, all of which are the customers' own."""

import math
import textwrap
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from utterly_models.discovery.gists import Gist
from utterly_models.discovery.phrases import distinctive_phrases, each_with_a_new_word
from utterly_models.discovery.small_talk import small_talk_scores
from utterly_models.teachers.cache import Embeddings
from utterly_runtime.arrays import Float32

_CANDIDATES, _PHRASES, _EXAMPLES = 24, 6, 3
_TYPICAL_RECORDS, _MOST_COUNTED = 12, 1_000
_LONGEST_EXAMPLE = 160  # characters
_WEIGHT_OF_USE = 0.2  # for a name: the power of the phrase's weight
_WEIGHT_OF_ONE_WORD = 0.8
_WEIGHT_OF_SMALL_TALK = 0.5  # so that "account number" names nothing
_BYTES_OF_A_SENTENCE = 25  # a shorter example counts for less
_WEIGHT_OF_LIKENESS = 0.3  # for an example: the cost of being like one before it


class Group(NamedTuple):
    gists: Mapping[Gist, int]  # with their numbers of records, the most typical first
    direction: Float32  # of length 1


class Wording(NamedTuple):
    name: str
    description: str
    phrases: tuple[str, ...]
    examples: tuple[str, ...]


def put_into_words(groups: Sequence[Group], embeddings: Embeddings) -> list[Wording]:
    """No two get one name, and earlier groups choose first."""
    phrases = distinctive_phrases([_sample(own.gists) for own in groups], _CANDIDATES)
    sentences = list(map(_typical_sentences, groups))
    talk = small_talk_scores({text for own in (*phrases, *sentences) for text in own}, embeddings)

    def best_first(weights: Mapping[str, float], direction: Float32) -> list[str]:
        def worth(phrase: str) -> float:
            fit = float(embeddings([phrase], "phrases")[0] @ direction)
            fit *= math.pow(weights[phrase], _WEIGHT_OF_USE)
            fit *= 1 - _WEIGHT_OF_SMALL_TALK * talk[phrase]
            return fit if " " in phrase else fit * _WEIGHT_OF_ONE_WORD

        return sorted(weights, key=worth, reverse=True)

    wordings: dict[str, Wording] = {}
    for group, weights, said in zip(groups, phrases, sentences, strict=True):
        ranked = best_first(weights, group.direction)
        name, kept = _name(ranked, wordings), tuple(each_with_a_new_word(ranked)[:_PHRASES])
        examples = _varied(said, embeddings(said, "phrases"), group.direction)
        wordings[name] = Wording(name, _description(name, kept, examples), kept, examples)
    return list(wordings.values())


def _sample(gists: Mapping[Gist, int]) -> dict[Gist, int]:
    return dict(islice(gists.items(), 0, None, math.ceil(len(gists) / _MOST_COUNTED)))


def _typical_sentences(group: Group) -> list[str]:
    sentences = (own for gist in islice(group.gists, _TYPICAL_RECORDS) for own in gist)
    return list(dict.fromkeys(map(_shortened, sentences)))


def _shortened(text: str) -> str:
    if len(text) <= _LONGEST_EXAMPLE:
        return text
    return f"{textwrap.wrap(text, _LONGEST_EXAMPLE)[0]}..."


def _name(phrases: Sequence[str], taken: Collection[str]) -> str:
    return next((own for own in phrases if own not in taken), f"topic {len(taken) + 1}")


def _varied(sentences: Sequence[str], vectors: Float32, direction: Float32) -> tuple[str, ...]:
    """By maximal marginal relevance (Carbonell and Goldstein 1998)."""
    fit, likeness, chosen = vectors @ direction, np.zeros(len(sentences)), []
    fit *= [min(len(own.encode()) / _BYTES_OF_A_SENTENCE, 1) for own in sentences]
    for _ in sentences[:_EXAMPLES]:
        chosen.append(best := int(np.argmax(fit - _WEIGHT_OF_LIKENESS * likeness)))
        likeness = np.maximum(likeness, vectors @ vectors[best])
        fit[best] = -np.inf
    return tuple(sentences[at] for at in chosen)


def _description(name: str, phrases: Sequence[str], examples: Sequence[str]) -> str:
    others = ", ".join(own for own in phrases[:3] if own != name)
    about = f"{name} ({others})" if others else name
    return f'A contact about {about}, as in "{examples[0]}"'
