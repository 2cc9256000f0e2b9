"""E-mail addresses as they are spoken, as in "john dot smith at example dot com"."""

import re
from collections.abc import Iterator, Sequence

from utterly_runtime.redaction.cues import UTTERANCES_APART
from utterly_runtime.redaction.digits import runs_in
from utterly_runtime.text.masking import Span

EMAIL = "email_address"

_PROVIDER = r"(?:g[ ]?mail|hotmail|outlook|yahoo|icloud|aol|proton(?:mail)?)\b"
_DOT = r"(?:,?\s(?:dot|period|point)\s|\.)"
_DOMAIN = re.compile(
    rf"""(?:\bat\s|@\s?) (?:
      (?:[\w-]{{1,40}}+,?\s){{0,12}}? [\w-]{{1,40}}+ (?:{_DOT}[\w-]{{1,40}}+){{0,3}}?
      (?: {_DOT} (?:com|org|net|edu|gov|info|biz|co|uk) | \.[a-z]{{2}} | \sdot\s[a-z]{{1,12}} ) \b
      (?: (?:\.|\sdot\s) [a-z]{{2,12}} \b ){{0,3}}
    | {_PROVIDER} )""",
    re.VERBOSE | re.IGNORECASE,
)
_AT = re.compile(r"\bat\b|@", re.IGNORECASE)
_SURELY_MAIL = re.compile(
    rf"\b{_PROVIDER}|\b(?:dot|underscore|dash|hyphen)\b.*\bat\b|[\d._@]\S*\s+at\b",
    re.IGNORECASE | re.DOTALL,
)
_CUE = re.compile(r"\b(?:e-?[ ]?mail|send|forward|write|contact|reach)", re.IGNORECASE)
_GIVES = (" is ", "t's ", "t\u2019s ")  # as in "it's ann at"
_WORD = re.compile(r"[\w'.+-]*\w")
_LETTERS = re.compile(r"\w(?:[.-]\w)*")
_LINKS = frozenset(["dot", "period", "underscore", "dash", "hyphen", "plus", "as"])  # "as in"
_BEFORE_AN_ADDRESS = re.compile(
    "is|it'?s|that's|was|be|to|me|us|you|it|on|at|the|and|or|so|use|e-?mail|address|yes|yeah|sure"
    "|okay|ok|um|uh|online|(?:web)?site|look|available"
)
_MOST_PLAIN_WORDS = 3  # in a row, as in "mary ann smith at"
_LONGEST_NAME = 160  # characters


def address_spans(speakers: Sequence[str], texts: Sequence[str]) -> Iterator[tuple[int, Span]]:
    """An address may run on from its speaker's last utterances, and into the next."""
    for index, text in enumerate(texts):
        if not _AT.search(text):
            continue
        near = range(max(index - UTTERANCES_APART, 0), min(index + UTTERANCES_APART, len(texts)))
        parts = [other for other in near if speakers[other] == speakers[index]]
        joined = "\n".join(texts[part] for part in parts)
        is_asked = any(_CUE.search(texts[other]) for other in near)
        for start, end in _addresses(joined, is_asked):
            for part in parts:
                if start < len(texts[part]) and end > 0:
                    yield part, Span(max(start, 0), min(end, len(texts[part])), EMAIL)
                start, end = start - len(texts[part]) - 1, end - len(texts[part]) - 1


def _addresses(text: str, is_asked: bool) -> Iterator[tuple[int, int]]:
    """Where no one has spoken of e-mail, "order at example dot com" is a web site."""
    for at in _AT.finditer(text):
        domain = _DOMAIN.match(text, at.start())
        if not domain or _AT.search(text, at.end(), domain.end()):
            continue
        start = _start_of_name(text, at.start())
        is_given = is_asked or text.endswith(_GIVES, 0, start)
        if start < at.start() and (is_given or _SURELY_MAIL.search(text[start : domain.end()])):
            yield start, domain.end()


def _start_of_name(text: str, at: int) -> int:
    """A sentence's or an utterance's end stops it, unless spelling goes on across that."""
    start, plain, goes_on = at, 0, True
    for found in reversed(list(_WORD.finditer(text, max(at - _LONGEST_NAME, 0), at))):
        word, gap = found[0].casefold(), text[found.end() : start]
        is_a_link = word in _LINKS or (word.isalpha() and any(runs_in(word)))
        is_spelled = is_a_link or _LETTERS.fullmatch(word)
        is_apart = any(mark in gap for mark in "\n.?!:") and not (is_spelled or goes_on)
        plain = 0 if is_spelled else plain + 1
        if _BEFORE_AN_ADDRESS.fullmatch(word) or is_apart or plain > _MOST_PLAIN_WORDS:
            break
        start, goes_on = found.start(), is_a_link
    return start
