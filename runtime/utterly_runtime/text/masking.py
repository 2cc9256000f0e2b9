"""Replaces dates, amounts, addresses and numbers by words for their kind.

Time is linear on any input: a repeat is either bounded, or possessive and able to start only at
the first character of its run.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_URL = re.compile(
    r"""(?<![\w.@-])
    (?: (?:https?|ftp):// | www\. | (?:[\w-]{1,63}+\.){1,5} (?:com|org|net|edu|gov|io|co|uk|de) / )
    [^\s<>"]* [^\s<>".,;:!?)\]']""",
    re.VERBOSE | re.IGNORECASE,
)
_EMAIL = re.compile(r"(?<![\w.+%-])[\w.+%-]++(?:'[\w.+%-]++)?@[\w-]++(?:\.[\w-]++)+")

_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_MONTH = r"(?:1[0-2]|0?[1-9])"
_YEAR = r"(?:19|20)\d\d"
_ORDINAL = r"(?:st|nd|rd|th)"
_MONTH_NAME = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY_AND_MONTH = rf"(?:{_DAY}[-/]{_MONTH}|{_MONTH}[-/]{_DAY})"
_AND_YEAR = rf"(?:\.?,?[ ]{_YEAR})"
_DATE = rf"""
      {_YEAR} [-/.] {_MONTH} [-/.] {_DAY} (?:T\d\d:\d\d[\d:.]{{0,13}}(?:Z|[-+]\d\d:?\d\d)?)?
    | {_DAY_AND_MONTH} [-/] (?:{_YEAR}|\d\d)
    | {_DAY} \. {_MONTH} \. {_YEAR} | (?=\d\d\.\d\d\.) {_DAY} \. {_MONTH} \. \d\d
    | {_MONTH} / {_YEAR}
    # Two bare numbers could be a fraction, as in "3/4 sleeves", unless their context says not.
    | (?: (?=\d\d/\d\d) | (?<=\bon[ ]) | (?<=since[ ]) | (?<=until[ ]) ) (?=\d\d?/) {_DAY_AND_MONTH}
    | {_DAY} -? {_MONTH_NAME} -? (?:{_YEAR}|\d\d)
    | (?:the[ ])? {_DAY} (?:{_ORDINAL}(?:[ ]of)? | [ ]of) [ ] {_MONTH_NAME} {_AND_YEAR}?
    # "May" is a verb in "version 2 may fail".
    | {_DAY} [ ]? (?!(?-i:may)[ ][a-z]) {_MONTH_NAME} {_AND_YEAR}?
    | {_MONTH_NAME} (?: \.?[ ](?:the[ ])? {_DAY} {_ORDINAL}? {_AND_YEAR}? | {_AND_YEAR} )
"""

_SIGN = r"[$€£¥₹]"
_CODE = r"(?:usd|eur|gbp|jpy|inr|cad|aud|chf)"
_SUM = r"\d++(?:[.,']\d++|[ ]\d{3}(?=[.,]\d\d\b|[ ]?[$€£¥₹])){0,6}(?:k|m|[ ](?:m|b)illion)?"
_AMOUNT = rf"""
      (?: (?:us|ca|au|nz|[acr])? {_SIGN} | {_CODE} ) [ ]? \.? {_SUM} (?:[ ]?{_CODE})?
    | {_SUM} [ ]? (?: {_SIGN} | {_CODE} | dollars? | euros? | pounds? | cents? | bucks | rupees? )
"""

_CARD = r"""
      \d{4} (?:[-. ]\d{4}){3} (?:[- ]\d{3}(?![/-]))? | \d{4} [- ] \d{6} [- ] \d{4,5} | \d{13,19}
    | (?:\d{4}[- ]?)? (?:[*x•]{4}[- ]?){1,3} \d{4}
"""
_IBAN = r"[a-z]{2}\d\d (?:[ ]?[a-z]{4})? (?:[ ]?(?=[a-z]{0,3}\d)[a-z\d]{4}){2,7} (?:[ ]?\d{1,3})?"
_PHONE = r"""
      \+ \d (?:[-. ()]{0,2}\d){6,14}
    | (?:1[-. ]?)? (?: \(\d{3}\)[- ]? | \d{3}[-. ] ) \d{3} [-. ]? \d{4}
    | (?: \(0\d{1,4}\)[ ]? | 0\d{1,4}[-/ ] ) \d{3,4} [- ]? \d{3,4}
    | 0\d (?:[-. ]\d\d){4} | [2-9]\d\d-\d{4} | \d{10,11}
"""
_ACCOUNT_LEAD = r"(?:account|acct\.?|a/c) (?:[ ](?:number|no\.?|id))? (?:[ ]is)? [ :\#]{1,3}"

# The first kind that fits wins. A group's name is the words that replace it.
_NUMBERS = re.compile(
    rf"""(?<!\w) (?<!\d\.) (?=[a-z]{{0,9}}+[^a-z]?.{{0,24}}?\d) (?:
      (?P<lead>{_ACCOUNT_LEAD}) (?!{_DATE}) [a-z]{{0,4}}-?\d (?:[- ]?\d){{4,30}}
    | (?P<date>{_DATE})
    | (?P<amount>{_AMOUNT})
    | (?P<card_number>{_CARD})
    | (?P<phone_number>{_PHONE})
    | (?P<account_number>{_IBAN} | \d{{8,}}+)
    ) (?!\w|\.\d)""",
    re.VERBOSE | re.IGNORECASE,
)
# A match of _NUMBERS, with the context that it tests, lies within this many characters of a digit.
_MARGIN = 42
_DIGITS_CLOSE_TOGETHER = re.compile(rf"\d(?:\D{{0,{2 * _MARGIN}}}+\d)*+")

_PERSONAL = ("card_number", "phone_number", "account_number")
_LETTER_BEYOND_LATIN = re.compile(r"[^\W\d\x00-\u024f]")
# The first digits and the lengths that the card networks issue.
_ISSUED = re.compile(r"3[47]\d{13}|3[0689]\d{12}|(?:2[2-7]|35|[4-6]\d|8[12])\d{14}(?:\d{3})?")


class Span(NamedTuple):
    start: int
    end: int
    kind: str


def mask(text: str) -> str:
    # Most tickets lack most kinds, and these tests cost far less than the patterns.
    if "/" in text or "www." in text.lower():
        text = _URL.sub("this url", text)
    if "@" in text:
        text = _EMAIL.sub("this email address", text)
    pieces, done = [], 0
    for start, end in _around_digits(text):
        pieces += [text[done:start], _NUMBERS.sub(_words_for, text[start:end])]
        done = end
    return "".join([*pieces, text[done:]])


def personal_spans(text: str) -> Iterator[Span]:
    """The e-mail addresses that `mask` finds, then its card, phone and account numbers."""
    if "@" in text:
        yield from (Span(*found.span(), "email_address") for found in _EMAIL.finditer(text))
    # A script that has no spaces sets a number straight against its words.
    text = text if text.isascii() else _LETTER_BEYOND_LATIN.sub("|", text)
    for start, end in _around_digits(text):
        for found in _NUMBERS.finditer(text[start:end]):
            if found["lead"]:
                yield Span(start + found.end("lead"), start + found.end(), "account_number")
            elif found.lastgroup in _PERSONAL:
                yield Span(start + found.start(), start + found.end(), found.lastgroup)


def is_a_card_number(text: str) -> bool:
    """Whether its digits are as a network issues them, with the right check digit (Luhn)."""
    digits = [int(own) for own in text if own.isdecimal()]
    if not _ISSUED.fullmatch("".join(map(str, digits))):
        return False
    return (sum(digits[::-2]) + sum(sum(divmod(2 * own, 10)) for own in digits[-2::-2])) % 10 == 0


def _around_digits(text: str) -> Iterator[tuple[int, int]]:
    for digits in _DIGITS_CLOSE_TOGETHER.finditer(text):
        yield max(digits.start() - _MARGIN, 0), digits.end() + _MARGIN


def _words_for(match: re.Match[str]) -> str:
    if match["lead"]:
        return f"{match['lead'].rstrip(' #')} this account number"
    return f"this {match.lastgroup}".replace("_", " ")
