"""Runs of digits in a transcript, whether written as 4111 or spoken as "four triple one".

Every repeat is bounded or possessive, so time is linear on any input.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_ONES = "zero one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: str(value) for value, word in enumerate(f"{_ONES} {_TEENS}".split())}
_VALUES |= {word: f"{value}0" for value, word in enumerate(_TENS.split(), 2)}
_VALUES |= {"oh": "0", "o": "0", "nought": "0", "hundred": "00", "thousand": "000"}
_REPEATS = {"double": 2, "triple": 3, "treble": 3}
_PLURALS = {f"{word}s": str(value) for value, word in enumerate(_ONES.split()) if word != "six"}
_PLURALS |= {"zeroes": "0", "noughts": "0", "sixes": "6"}  # as in "four zeroes"
_MOST_ALIKE = 16  # as "eighty sixes" are computers
# What a recogniser writes for a digit that it took for a word.
_MISHEARD = {"to": "2", "too": "2", "for": "4", "won": "1", "ate": "8"}
_IN_A_ROW = 3  # digits on one side or the other, before such a word counts

_WORD = rf"(?:{'|'.join([*_VALUES, *_REPEATS, *_PLURALS])})\b(?!')"
_WRITTEN = r"[a-z]{0,4}\d[a-z\d]{0,40}+(?<!st|nd|rd|th|am|pm)\b"
_NUMBER = rf"(?:{_WORD}|{_WRITTEN})"
_FILLERS = "|".join(["u[hm]m?", "erm?", "ah", "dash", "hyphen", "space", "then", *_MISHEARD])
_GAP = rf"[ \t,.()\u2013\u2026-]{{1,5}}+(?:(?:{_FILLERS})\b[ ,.]{{1,4}}+){{0,3}}"
_RUN = re.compile(rf"\b{_NUMBER}(?:{_GAP}{_NUMBER})*+")
_SPELLED = re.compile(rf"\b{_WORD}")
_PART = re.compile(r"[^\W_]+")

# Times, decimals, versions, sums with commas and dates are no one's number.
_OTHER_NUMBERS = re.compile(
    r"""(?<![\w.,/:-]) (?=[$€£¥₹\d]) (?:
      [$€£¥₹] [ ]? \d [\d,.]{0,20}+
    | \d\d? : \d\d (?::\d\d)? | \d{1,3} (?:,\d{3}){1,4} (?:\.\d\d)?
    | \d{1,9} \. \d\d? (?:\.\d{1,4})?
    | \d{1,4} / \d\d? (?:/\d{2,4})? | \d\d? / \d{4} | (?:19|20)\d\d - \d\d - \d\d
    ) (?![\w/:-]|[.,]\d)""",
    re.VERBOSE,
)
_UNIT = re.compile(
    r" ?(?:%|(?:percent|dollars?|euros?|pounds?|cents?|bucks|points|miles|[ap]\.?m|o'clock|times"
    r"|(?:second|minute|hour|day|week|month|year|digit)s?|moment|sec)\b)"
)
_LONGEST_QUANTITY = 8  # digits; a longer run is a number that ends in "one second"
_SHORTEST_PHONE = 7


class Run(NamedTuple):
    start: int
    end: int
    groups: tuple[str, ...]  # of digits, as they were said: 4111 is one, and "four one" two
    has_letters: bool

    @property
    def digits(self) -> str:
        return "".join(self.groups)


def runs_in(text: str) -> Iterator[Run]:
    text = _OTHER_NUMBERS.sub(lambda found: "#" * len(found[0]), lowered(text))
    for found in _RUN.finditer(text):
        words = _PART.findall(found[0])
        groups = _groups(words)
        if _UNIT.match(text, found.end()) and sum(map(len, groups)) <= _LONGEST_QUANTITY:
            continue
        if groups and set(words) - {"oh", "o", "hundred", "thousand"}:
            has_letters = not all(word.isalpha() or word.isdecimal() for word in words)
            yield Run(found.start(), found.end(), tuple(groups), has_letters)


def spells_a_number(value: object) -> bool:
    """For a field, whose written digits are as often an id or a time."""
    if not (isinstance(value, str) and _SPELLED.search(lowered(value))):
        return False
    return any(len(run.digits) >= _SHORTEST_PHONE for run in runs_in(value))


def lowered(text: str) -> str:
    """With every character in its place. Patterns that ignore case take twice as long."""
    return text.replace("\u0130", "i").lower()


def _groups(words: list[str]) -> list[str]:
    groups: list[str] = []
    repeat, is_open = 1, False  # whether the last group ends in a 0 that "twenty" has put there
    for index, word in enumerate(words):
        value = _VALUES.get(word) or "".join(str(int(own)) for own in word if own.isdecimal())
        if word in _MISHEARD and _is_among_digits(words, index):
            value = _MISHEARD[word]
        if word in _PLURALS and groups and 1 < int(groups[-1]) <= _MOST_ALIKE:
            groups += [_PLURALS[word]] * int(groups.pop())
        elif is_open and len(value) == 1 and value != "0" and word.isalpha():
            groups[-1] = groups[-1][:-1] + value
        elif value:
            groups += [value] * repeat
        repeat, is_open = _REPEATS.get(word, 1), word.endswith("ty") and word in _VALUES
    return groups


def _is_among_digits(words: list[str], index: int) -> bool:
    sides = words[max(index - _IN_A_ROW, 0) : index], words[index + 1 : index + 1 + _IN_A_ROW]
    return any(sum(len(_VALUES.get(w, w)) == 1 for w in side) == _IN_A_ROW for side in sides)
