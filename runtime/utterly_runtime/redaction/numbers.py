"""Which runs of digits in a call are a card, an account or a phone number.

A number is often said in pieces, with the other speaker's "okay" or echo between them, and a short
one is known only by the question before it.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from utterly_runtime.redaction.cues import UTTERANCES_APART, Cues
from utterly_runtime.redaction.digits import Run, runs_in
from utterly_runtime.text.masking import Span, is_a_card_number

CARD, PHONE, ACCOUNT, CODE = "card_number", "phone_number", "account_number", "code"

_WORDS_APART = 8  # of the speaker's own, between pieces that a question or a check digit joins
_WORDS_APART_UNASKED = 3
_CARD_LENGTHS = (16, 15, 14, 19)
_FEWEST_OF_A_MISHEARD_CARD = 12
_OF_A_PHONE = (7, 10, 11, 12)
_FEWEST_UNASKED, _FEWEST_UNASKED_ONE_BY_ONE = 9, 7
_ECHO = 3  # digits
_BESIDE_A_LONE_RUN = 20  # characters

# What a number is after each cue, and the fewest digits that it then has.
_ASKED = {"secret": (CODE, 3), "card": (CARD, 6), "phone": (PHONE, 7), "account": (ACCOUNT, 5)}
_YEARS = re.compile(r"(?:(?:19|20)\d\d)+")


class _Piece(NamedTuple):
    utterance: int
    run: Run
    words_before: int  # that its speaker has said in the call
    is_alone: bool  # its utterance is little else

    @property
    def place(self) -> tuple[int, int]:
        return self.utterance, self.run.start


def number_spans(speakers: Sequence[str], texts: Sequence[str]) -> Iterator[tuple[int, Span]]:
    """Each with its utterance. They may overlap."""
    pieces = list(_pieces(speakers, texts))
    if not pieces:
        return
    by_speaker = defaultdict(list)
    for piece in pieces:
        by_speaker[speakers[piece.utterance]].append(piece)
    cues = Cues(texts, {piece.utterance for piece in pieces})
    # Diarisation may give a part of a card to the other speaker.
    numbers = [(CARD, own) for chain in _chains(pieces, None) for own in _cards(chain)]
    for own in by_speaker.values():
        for chain in _chains(own, _WORDS_APART):
            numbers += [(CARD, card) for card in _cards(chain)]
            numbers += _asked_for(chain, cues)
        numbers += ((_kind(c, cues), c) for c in _chains(own, _WORDS_APART_UNASKED) if _is_long(c))
    for kind, number in [*numbers, *_echoes(pieces, numbers, cues)]:
        yield from ((own.utterance, Span(own.run.start, own.run.end, kind)) for own in number)


def _pieces(speakers: Sequence[str], texts: Sequence[str]) -> Iterator[_Piece]:
    """A lone digit among words, as in "the other one", is no piece of a number."""
    words: dict[str, int] = defaultdict(int)
    for index, (speaker, text) in enumerate(zip(speakers, texts, strict=True)):
        done = 0
        for run in runs_in(text):
            is_short = len(text) - (run.end - run.start) < _BESIDE_A_LONE_RUN
            is_alone = is_short and _count_words(f"{text[: run.start]} {text[run.end :]}") < 2
            if is_alone or len(run.digits) > 1:
                words[speaker] += _count_words(text[done : run.start])
                yield _Piece(index, run, words[speaker], is_alone)
                done = run.end
        words[speaker] += _count_words(text[done:])


def _count_words(text: str) -> int:
    """Up to as many as matter."""
    return sum(any(map(str.isalnum, word)) for word in text.split(maxsplit=2 * _WORDS_APART))


def _chains(pieces: Iterable[_Piece], words_apart: int | None) -> Iterator[list[_Piece]]:
    chain: list[_Piece] = []
    for piece in pieces:
        if chain and (
            piece.utterance - chain[-1].utterance > UTTERANCES_APART
            or (words_apart and piece.words_before - chain[-1].words_before > words_apart)
        ):
            yield chain
            chain = []
        chain.append(piece)
    yield chain


def _digits(pieces: Iterable[_Piece]) -> str:
    return "".join(piece.run.digits for piece in pieces)


def _cards(chain: list[_Piece]) -> Iterator[list[_Piece]]:
    """A card starts where a run does, and an expiry date may follow it in the same breath."""
    digits = _digits(chain)
    starts = list(accumulate((len(piece.run.digits) for piece in chain), initial=0))
    ends = set(accumulate(len(group) for piece in chain for group in piece.run.groups))
    for first, start in enumerate(starts):
        for end in (start + length for length in _CARD_LENGTHS):
            if end in ends and is_a_card_number(digits[start:end]):
                pieces = chain[first : bisect_right(starts, end - 1)]
                if len(pieces) == 1 or not any(piece.run.has_letters for piece in pieces):
                    yield pieces
                    break


def _asked_for(chain: list[_Piece], cues: Cues) -> Iterator[tuple[str, list[_Piece]]]:
    """A cue holds for the rest of its chain, until there is another."""
    parts: list[tuple[str | None, list[_Piece]]] = []
    for piece in chain:
        cue = cues.before(piece.place)
        if not parts or cue not in (None, parts[-1][0]):
            parts.append((cue, []))
        parts[-1][1].append(piece)
    for cue, pieces in parts:
        kind, fewest = _ASKED.get(cue or "", ("", 0))
        both = {cue, cues.before(pieces[0].place, 1)}
        if kind and "secret" in both:  # as in "the last four of the card"
            kind, fewest = CARD if "card" in both else kind, _ECHO
        digits = _digits(pieces)
        is_whole = len(digits) >= _FEWEST_OF_A_MISHEARD_CARD
        if cue == "card" and not is_whole and len(digits) in _OF_A_PHONE:
            kind = PHONE
        is_a_year = fewest > _ECHO and _YEARS.fullmatch(digits)
        if kind and (is_whole or _dictated_digits(pieces) >= fewest) and not is_a_year:
            yield kind, pieces


def _dictated_digits(pieces: Iterable[_Piece]) -> int:
    """A number such as "twenty" among words is more often a count or a day."""
    return sum(
        len(run.digits)
        for _, run, _, is_alone in pieces
        if is_alone or len(run.groups) > 1 or len(run.digits) >= _ECHO
    )


def _one_by_one(pieces: Iterable[_Piece]) -> int:
    runs = (piece.run.groups for piece in pieces if len(piece.run.digits) >= _ECHO)
    return sum(len(group) == 1 for groups in runs for group in groups)


def _is_long(chain: list[_Piece]) -> bool:
    """As against a list of years, prices or times, whose parts have two digits or are alike."""
    digits = _digits(chain)
    one_by_one = _one_by_one(chain)
    is_half_spelled = len(digits) >= _FEWEST_UNASKED and 2 * one_by_one >= len(digits)
    if one_by_one >= _FEWEST_UNASKED_ONE_BY_ONE or is_half_spelled:
        return digits not in "0123456789" and digits not in "9876543210"  # which is counting
    groups = [group for piece in chain for group in piece.run.groups if group.strip("0")]
    in_long_groups = sum(len(group) for group in groups if len(group) > 2)
    return in_long_groups >= _FEWEST_UNASKED and not _YEARS.fullmatch(digits)


def _kind(chain: list[_Piece], cues: Cues) -> str:
    digits, cue = _digits(chain), cues.before(chain[0].place)
    if len(digits) in (15, 16) and cue not in ("account", "other"):
        return CARD
    is_a_phone = cue == "phone" or (cue in (None, "card") and len(digits) in _OF_A_PHONE)
    return PHONE if is_a_phone else ACCOUNT


def _echoes(
    pieces: list[_Piece], numbers: list[tuple[str, list[_Piece]]], cues: Cues
) -> Iterator[tuple[str, list[_Piece]]]:
    """Parts of a number that are read back, or corrected. One of three digits must be near it."""
    known: dict[str, str] = {}
    near: dict[int, str] = {}
    for kind, number in sorted(numbers, key=lambda pair: pair[0] == CARD):
        digits = _digits(number)
        known |= {digits[at : at + size]: kind for size in (3, 4) for at in range(len(digits))}
        near |= {piece.utterance + step: kind for piece in number for step in (-1, 0, 1, 2)}
    for piece in pieces if numbers else ():
        digits = piece.run.digits
        parts = {digits[at : at + 4] for at in range(max(len(digits) - 3, 1))}
        is_enough = len(digits) > _ECHO or (len(digits) == _ECHO and piece.utterance in near)
        is_next = piece.is_alone and piece.utterance in near
        if is_enough and parts <= known.keys():
            yield known[digits[:4]], [piece]
        elif is_enough and is_next and cues.before(piece.place) != "other":
            yield near[piece.utterance], [piece]
