"""The phrases that set each group of records apart from the others."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from utterly_models.discovery.gists import Gist
from utterly_models.training.privacy import FEWEST_RECORDS
from utterly_runtime.text.cleaning import word_in_any_script

_LONGEST, _LONGEST_UNSPACED = 3, 5  # in words; without spaces, each letter is one
_CLAUSE_END = re.compile(r"[^\w\s'\u2019-]\s|[,;:!?\uff0c\u3001]")
_TELLING = "amount back bill call cant detail empty fill find fire found interest move name system"
_EMPTY = """hi hello hey ok okay yes thanks thank want wants need needs like help just im ll ve
does did don know tried trying using issue problem"""
_STOP_WORDS = (ENGLISH_STOP_WORDS - set(_TELLING.split())) | set(_EMPTY.split())


def distinctive_phrases(groups: Sequence[Sequence[Gist]], most: int) -> list[dict[str, float]]:
    """Each group's phrases, the most telling first, with the share of its records that has each."""
    counts = [Counter(p for gist in own for p in set(_phrases_in(gist))) for own in groups]
    shares: Counter[str] = Counter()  # summed over groups, so that a large one hides no small one
    for own, gists in zip(counts, groups, strict=True):
        shares.update({phrase: count / len(gists) for phrase, count in own.items()})
    return [_best(own, len(gists), shares, most) for own, gists in zip(counts, groups, strict=True)]


def _best(counts: Counter[str], records: int, shares: Counter[str], most: int) -> dict[str, float]:
    """What fewer records have may be one person's name, unless there are no more records."""
    least = min(FEWEST_RECORDS, records)
    own = {phrase: count / records for phrase, count in counts.items() if count >= least}
    ranked = sorted(own, key=lambda p: (-own[p] * np.sqrt(own[p] / shares[p]), p))
    return {phrase: own[phrase] for phrase in ranked[:most]}


def each_with_a_new_word(phrases: Sequence[str]) -> list[str]:
    """Leaves out "insurance proof" after "proof of insurance"."""
    kept, seen = [], set(_STOP_WORDS)
    for phrase in phrases:
        if not seen.issuperset(words := word_in_any_script().findall(phrase)):
            kept.append(phrase)
            seen.update(words)
    return kept


def _phrases_in(gist: Gist) -> Iterator[str]:
    for clause in (own for sentence in gist for own in _CLAUSE_END.split(sentence.lower())):
        words = list(word_in_any_script().finditer(clause))
        for at, first in enumerate(words):
            if not _can_end(first[0]):
                continue
            for count, last in enumerate(words[at : at + _LONGEST_UNSPACED], 1):
                phrase = clause[first.start() : last.end()]
                if last[0].isdecimal() or (count > _LONGEST and " " in phrase):
                    break
                if len(phrase) > 1 and _can_end(last[0]):
                    yield phrase


def _can_end(word: str) -> bool:
    return word not in _STOP_WORDS and not (word.isascii() and (len(word) < 2 or word[0].isdigit()))
