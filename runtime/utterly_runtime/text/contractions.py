"""Expands English contractions, and leaves possessives and names alone."""

import re

_CONTRACTION = re.compile(r"\b([a-z]++)((?:'(?:s|d|ll|re|ve|m|t)\b){1,2})", re.IGNORECASE)
_PARTICIPLE = re.compile(
    r"(?: (?:already|always|also|just|never|not|only))? (?:been|got|gotten|had|better(?= [a-z])"
    r"|become|done|gone|seen|taken|given|paid|sent|made|bought|forgotten|[a-z]+[^e\W]ed)\b",
    re.IGNORECASE,
)
_PRONOUN = re.compile("i|you|s?he|it|we|they|that|t?here|who|what|where|when|why|how")
_NEGATED = re.compile(
    "(?:do|does|did|is|are|was|were|has|have|had|[cw]ould|should|must|need|might)n"
)
_IRREGULAR = {
    "can't": "cannot",
    "won't": "will not",
    "shan't": "shall not",
    "ain't": "is not",
    "let's": "let us",
}
_ENDINGS = {"ll": "will", "re": "are", "ve": "have", "m": "am"}


def expand(text: str) -> str:
    return _CONTRACTION.sub(_expanded, text) if "'" in text else text


def _expanded(match: re.Match[str]) -> str:
    stem = match[1]
    ending, *more = match[2].lower().split("'")[1:]
    word = stem.lower()
    if irregular := _IRREGULAR.get(f"{word}'{ending}"):
        words = [stem[0] + irregular[1:]]
    elif ending == "t" and _NEGATED.fullmatch(word):
        words = [stem[:-1], "not"]
    elif ending in _ENDINGS:
        words = [stem, _ENDINGS[ending]]
    elif ending in "sd" and _PRONOUN.fullmatch(word):
        participle = _PARTICIPLE.match(match.string, match.end())
        if ending == "d":
            words = [stem, "had" if participle else "would"]
        else:  # "it's blocked" is passive far more often than perfect
            perfect = participle and participle[0].lower().endswith(("been", "got", "had"))
            words = [stem, "has" if perfect else "is"]
    else:
        return match[0]
    expanded = " ".join(words + [_ENDINGS.get(extra, extra) for extra in more])
    return expanded.upper() if match[0].isupper() else expanded
