"""The phrases that set each group of records apart from the others."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from utterly_models.discovery.gists import Gist
from utterly_models.training.privacy import FEWEST_RECORDS
from utterly_runtime.text.cleaning import word_in_any_script

_LONGEST, _LONGEST_UNSPACED = 3, 5  # in words; without spaces, each letter is one
_CLAUSE_END = re.compile(r"[^\w\s'-]\s|[,;:!?\uff0c\u3001]")
_TELLING = "amount back bill call cant detail empty fill find fire found interest move name system"
_EMPTY = """hi hello hey ok okay yes thanks thank want wants need needs like help just im ll ve
does did don know tried trying using issue problem 的 了 吗 呢 吧 啊 什 么 我 你 您 是"""
_STOP_WORDS = (ENGLISH_STOP_WORDS - set(_TELLING.split())) | set(_EMPTY.split())


def distinctive_phrases(groups: Sequence[Mapping[Gist, int]], most: int) -> list[dict[str, float]]:
    """Each group's most telling phrases, given how many records have each of its gists.

    A phrase's weight is the share of the group that has it, times the group's share of its use.
    """
    records = Counter[str]()
    shares: list[dict[str, float]] = []  # of each group's gists
    everywhere = defaultdict[str, float](float)  # of shares, so a large group hides no small one
    for gists in groups:
        counts = Counter[str]()
        for gist, copies in gists.items():
            counts.update(phrases := set(_phrases_in(gist)))
            records.update(dict.fromkeys(phrases, copies))
        shares.append({phrase: count / len(gists) for phrase, count in counts.items()})
        for phrase, share in shares[-1].items():
            everywhere[phrase] += share

    def best(own: Mapping[str, float]) -> dict[str, float]:
        common = (p for p in own if records[p] >= FEWEST_RECORDS)  # a rarer one may be a name
        weights = {p: own[p] ** 2 / everywhere[p] for p in common}
        return dict(sorted(weights.items(), key=lambda pair: (-pair[1], pair[0]))[:most])

    return list(map(best, shares))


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
