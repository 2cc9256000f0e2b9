"""From a ticket's raw text to the words that the network reads, in training and in serving."""

import re
import unicodedata

from utterly_runtime.text.contractions import expand
from utterly_runtime.text.masking import mask

# Follows the first line, which is usually the subject. It is fastText's own end-of-line word.
LINE_END = "</s>"

_APOSTROPHE = re.compile("[\u2018\u2019\u02bc\u00b4]")
_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")
# Normalising takes quadratic time on a long run of accents, so it is given short runs.
_NOT_ASCII = re.compile(r"[a-zA-Z]?[^\x00-\x7f]{1,64}")
_WORD = re.compile(r"\w{1,40}")


def clean(text: str) -> str:
    """Masks personal details, expands contractions and evens out spaces and line ends."""
    if not text.isascii():
        text = _INVISIBLE.sub("", _APOSTROPHE.sub("'", text))
        text = _NOT_ASCII.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
    lines = (" ".join(line.split()) for line in text.splitlines())
    return expand(mask("\n".join(line for line in lines if line)))


def words_of(cleaned: str) -> list[str]:
    """Never empty, so no engine meets a sequence of no length."""
    subject, _, body = cleaned.lower().partition("\n")
    return [*_WORD.findall(subject), LINE_END, *_WORD.findall(body)]
