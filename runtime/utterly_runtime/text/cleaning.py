"""From a ticket's raw text to the words that the network reads, in training and in serving.

A model from before bundle format 3 learnt from words that were split by English rules, and is
still given those: that is `any_script=False`. Text in ASCII is the same either way.
"""

import re
import unicodedata
from functools import cache

from utterly_runtime.text.contractions import expand
from utterly_runtime.text.masking import mask

# Follows the first line, which is usually the subject. It is fastText's own end-of-line word.
LINE_END = "</s>"

_APOSTROPHE = re.compile("[\u2018\u2019\u02bc\u00b4]")
_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")
# Normalising takes quadratic time on a long run of accents, so it is given short runs.
_NOT_ASCII = re.compile(r"[a-zA-Z]?[^\x00-\x7f]{1,64}")
_WORD = re.compile(r"\w{1,40}")

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han are written without spaces.
UNSPACED = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff"
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
)
# Korean has spaces, but joins its particles to a number or an address.
_JOINED = f"[{UNSPACED}\u3001\u3002\uac00-\ud7a3]"
_ASCII_EDGE = re.compile(f"(?<={_JOINED})(?=[a-zA-Z0-9+$])|(?<=[a-zA-Z0-9/])(?={_JOINED})")


def clean(text: str, any_script: bool = True) -> str:
    """Masks personal details, expands contractions and evens out spaces and line ends."""
    if not text.isascii():
        text = _INVISIBLE.sub("", _APOSTROPHE.sub("'", text))
        text = _NOT_ASCII.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
        if any_script:  # masking finds a number or an address by the spaces around it
            text = _ASCII_EDGE.sub(" ", text)
    lines = (" ".join(line.split()) for line in text.splitlines())
    return expand(mask("\n".join(line for line in lines if line)))


def words_of(cleaned: str, any_script: bool = True) -> list[str]:
    """Never empty, so no engine meets a sequence of no length."""
    word = word_in_any_script() if any_script and not cleaned.isascii() else _WORD
    subject, _, body = cleaned.lower().partition("\n")
    return [*word.findall(subject), LINE_END, *word.findall(body)]


@cache
def word_in_any_script() -> re.Pattern[str]:
    """Where there are no spaces, each letter is a word. A letter keeps its marks, which `\\w`
    would drop, and with them most vowels of Hindi and Thai."""
    characters = map(chr, range(0x300, 0x10000))
    marks = "".join(own for own in characters if unicodedata.category(own) in ("Mn", "Mc"))
    spaced = f"[^\\W{UNSPACED}]"
    return re.compile(f"{spaced}(?:{spaced}|[{marks}]){{0,39}}|\\w[{marks}]{{0,4}}")
