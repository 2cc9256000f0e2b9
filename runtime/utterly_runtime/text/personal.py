"""Tells a customer's details by a column's name or values, for results and for training."""

import re
from collections.abc import Collection
from functools import lru_cache

from utterly_runtime.redaction.addresses import address_spans
from utterly_runtime.text.fields import Fields, FieldValue
from utterly_runtime.text.masking import is_a_card_number, personal_spans

WITHHELD = "[withheld]"

_PERSON = "(customer|client|caller|contact|requester|reporter|sender|submitter|user|patient|member)"
# A file's headers lose their case, so a word may have no edge, as in `billingaddress`.
_PERSONAL_NAME = re.compile(
    r"address(?!ed)|street|birth|password|passport|surname|social_?security"
    rf"|(ssn|iban|cvv|dob|(first|last|full|family|given|supplied|{_PERSON})_?(display_?)?name"
    r"|(phone|mobile|card|account|caller)_?(no|num|number)|caller_?id|msisdn)($|_)"
    r"|(^|_)(pin|ani|ip)($|_)"
    r"|(e_?mail|phone|mobile|(?<![hm]o)tel|fax|secret|token|api_?key)(_c)?$"
    rf"|^(name|from|to|cc|bcc|{_PERSON})$"
)
_OF_A_PERSONS_NUMBER = re.compile(r"(account|acct|card|call_?back)$")  # or of a name, or a kind
_OF_AN_ID_OR_A_TIME = re.compile(r"(id|date|time|timestamp|(^|_)(at|ms|ts|key|ref|created))$")
_WORD_EDGE = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")
_SOCIAL_SECURITY_NUMBER = re.compile(r"(?<![\w-])\d{3}[- ]\d\d[- ]\d{4}(?![\w-])")
_WITH_A_QUERY = re.compile(r"://[^\s?]{0,200}\?")  # which may hold a token
_LONGEST, _MOST_WORDS = 120, 7  # of a value that is no prose
_LONGEST_IN_ANOTHER_SCRIPT = 24  # letters without a space
_SHORTEST_COPY = 20
_SHORTEST_NUMBER = 9  # digits of an account or a phone, where they stand alone in a cell
_SHORTEST_NAMED_NUMBER = 5


def screened(fields: Fields, text: str = "", keep: Collection[str] = ()) -> dict[str, FieldValue]:
    """A value that is withheld says so, so that no column goes missing without a word."""
    found: dict[str, FieldValue] = {}
    for name, value in fields.items():
        if _is_named_by_a_detail(name):
            found[WITHHELD] = WITHHELD
        else:
            found[name] = value if name in keep or is_harmless(name, value, text) else WITHHELD
    return found


def is_harmless(name: str, value: FieldValue, text: str = "") -> bool:
    if value is None or isinstance(value, bool):
        return True
    if is_personal_column(name):
        return False
    written = str(value).removesuffix(".0")
    if _is_of_a_number(name) and sum(map(str.isdecimal, written)) >= _SHORTEST_NAMED_NUMBER:
        return False
    if len(written) < _SHORTEST_NUMBER - 1 and "@" not in written:
        return True
    if len(written) > _LONGEST or (len(written) >= _SHORTEST_COPY and written in text):
        return False
    return _is_harmless(written, _is_of_an_id(name))


def has_a_detail(value: str, *, is_an_id: bool = False) -> bool:
    """Someone's e-mail address, number or link. An id may look like any number but a card's."""
    if _SOCIAL_SECURITY_NUMBER.search(value) or _WITH_A_QUERY.search(value):
        return True
    return any(address_spans([""], [value])) or any(
        kind == "email_address" or not is_an_id or is_a_card_number(value[start:end])
        for start, end, kind in personal_spans(value)
    )


@lru_cache(1024)
def is_personal_column(name: str) -> bool:
    return _PERSONAL_NAME.search(_spelled(name)) is not None


@lru_cache(1024)
def _is_of_an_id(name: str) -> bool:
    return _OF_AN_ID_OR_A_TIME.search(_spelled(name)) is not None


@lru_cache(1024)
def _is_of_a_number(name: str) -> bool:
    return _OF_A_PERSONS_NUMBER.search(_spelled(name)) is not None


@lru_cache(1024)
def _is_named_by_a_detail(name: str) -> bool:
    """An object may be keyed by people. Plain digits are more often a custom field's id."""
    return any(
        kind == "email_address" or name[start] == "+" or is_a_card_number(name[start:end])
        for start, end, kind in personal_spans(name)
    )


def _spelled(name: str) -> str:
    return _WORD_EDGE.sub("_", name).strip("_").lower()


def _is_harmless(value: str, is_an_id: bool) -> bool:
    if value.isdecimal():
        return not is_a_card_number(value) if is_an_id else len(value) < _SHORTEST_NUMBER
    words = value.split()
    is_prose = len(words) > _MOST_WORDS or any(
        len(word) > _LONGEST_IN_ANOTHER_SCRIPT and not word.isascii() for word in words
    )
    return not (is_prose or has_a_detail(value, is_an_id=is_an_id))
