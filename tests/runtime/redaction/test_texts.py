import re

import pytest

from utterly_runtime.redaction.texts import CARDS, redact_texts

FOUR_ONES = "one one one one"


def redacted(call, *kinds):
    """Utterances are parted by |, and the speakers take turns."""
    texts = call.split("|")
    return "|".join(redact_texts(["ac"[i % 2] for i in range(len(texts))], texts, *kinds))


@pytest.mark.parametrize(
    ("kind", "call"),
    [
        ("card number", "it is {4111 1111 1111 1111}, until 04/27"),
        ("card number", "{Four triple one, double one double one, uh, eleven eleven 1111}."),
        ("card number", "{forty two forty two forty two forty two} hold on {4242 4242}"),
        ("card number", f"{{four one one one}}|okay|{{{FOUR_ONES}}}|yes|{{{FOUR_ONES} 1111}}"),
        ("card number", "{5105 1051}|{5105}|{0510 5100}"),  # read back
        ("card number", "{4012 8888}|{8888 1881}"),  # given to two speakers
        ("card number", "your card?|{4012 8888 8888 188}"),  # a digit was lost
        ("card number", "{4 2 4 2 4 2 4 2 4 to 4 2 4 2 4 2}"),
        ("card number", "the card's security code?|{eight two five}"),
        ("card number", "{four triple zero, eleven zeros, two}"),
        ("phone number", "your phone?|{oh six}|yes|{thirty nine}|yes|{98}|yes|{twenty one}"),
        ("phone number", "{oh seven seven double oh nine double oh one two three}"),
        ("phone number", "your phone?|{415}|yes|{555 0132}"),
        ("account number", "your account number?|just a moment|sure|{seven seven three one nine}"),
        ("account number", "policy number {KX482913}"),
        ("phone number", "leave word on {six one seven five five five twenty three hundred}"),
        ("code", "and the three digits by the signature|{nine oh four}"),
        ("code", "read me the code we sent|{five five oh three one eight}"),
        ("email address", "so that's {t as in tango, n as in november, guyen at gmail dot com}"),
        ("code", "your PIN?|it is {4821}"),
        ("code", "your PIN?|it's {one two} hang on {three four}"),
        ("email address", "your email?|{M-A-R-I-A}|okay|{underscore lopez}|yes|{at example.com}."),
        ("email address", "send it to {priya hyphen nair at acme corp dot org} please"),
        ("email address", "it is {lee at mail dot example dot ac dot jp}, all lower case"),
        ("email address", "İ write to {ann.lee@example.com}."),
        ("email address", "it's {ann dot lee seven at example dot co dot uk} thanks"),
        ("email address", "your email?|{a n n lee at}|yes|{example dot com}"),
        ("", "my card was charged $1,249.99 on 03/14/2024 at 17:30, for 12000 points"),
        ("", "your account number?|one second, I opened it in 2015"),
        ("", "in nineteen ninety eight, or in 2019, 2020, 2021"),
        ("", "your PIN?|I've had it for twenty or thirty of the old ones"),
        ("", "we had three eighty-sixes"),
        ("", "oh, oh no|count one two three four five six seven eight"),
        ("", "I bought it at example dot com"),
        ("", "your phone?|my zip code is 94107"),
    ],
)
def test_what_is_in_braces_is_masked(kind, call):
    assert redacted(re.sub("[{}]", "", call)) == re.sub("{.*?}", f"[{kind}]", call)


def test_cards_can_be_masked_alone_and_are_known_by_their_check_digit():
    call = "ann@example.com or 415-555-0132|4012 8888|so|8888 188"
    assert redacted(f"{call}1", CARDS).endswith("0132|[card number]|so|[card number]")
    assert redacted(f"{call}1", CARDS).startswith("ann@example.com or 415-555-0132")
    assert redacted("order 40 12 88 88 88 88 18 81", CARDS) == "order [card number]"
    assert redacted("order 40 12 88 88 88 88 18 82", CARDS) == "order 40 12 88 88 88 88 18 82"
