"""What a record says of why the customer came, without what every record says."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress

from utterly_models.discovery.small_talk import small_talk_scores
from utterly_models.teachers.cache import Embeddings
from utterly_runtime.calls.records import Call
from utterly_runtime.text.roles import known_role

Gist = tuple[str, ...]  # sentences, or none where a record has only small talk

_SENTENCE_END = re.compile(r"\n|(?<=[.!?])(?<!\b[DM]r\.)(?<!\bMrs\.)\s+|(?<=[\u3002\uff01\uff1f])")
_BLANK = re.compile(r"(?<= )[A-Z][a-z]+|\d+")  # a name or a number, as a script is filled in
# Topics quote sentences, and in ASCII their file is the same in any encoding that Excel saves.
_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--") | {0x2026: "..."}
# In characters. People say early why they came, so a record's cost does not grow with its length.
_READ, _KEPT = 3_000, 1_000
_LONGEST_SMALL_TALK, _SHORTEST_SCRIPT = 100, 40
_SHARE_OF_A_SCRIPT, _FEWEST_WITH_A_SCRIPT = 0.05, 5  # of the records
_DOUBTFUL, _BETTER_BY, _SAYS_SOMETHING = 0.6, 0.1, 0.7  # as probabilities of small talk


def gists_of(calls: Sequence[Call], embeddings: Embeddings) -> list[Gist]:
    said = [_first(_READ, _sentences(call)) for call in calls]
    short = {own for own in chain.from_iterable(said) if len(own) <= _LONGEST_SMALL_TALK}
    scores = small_talk_scores(short, embeddings)
    counts = Counter(pattern for own in set(said) for pattern in set(map(_pattern, own)))
    least = max(_SHARE_OF_A_SCRIPT * len(calls), _FEWEST_WITH_A_SCRIPT)
    script = {own for own, n in counts.items() if n >= least}
    gists = []
    for call, sentences in zip(calls, said, strict=True):
        if script and not _has_customer(call):
            sentences = _unscripted(sentences, script, scores)
        gists.append(_first(_KEPT, _without_small_talk(sentences, scores)))
    return gists


def _without_small_talk(sentences: Gist, scores: Mapping[str, float]) -> Iterator[str]:
    """A reason that is dropped costs most, so a doubtful sentence goes only for a better one."""
    own = [scores.get(sentence, _DOUBTFUL) for sentence in sentences]
    limit = max(_DOUBTFUL, min(own, default=0) + _BETTER_BY)
    return compress(sentences, (score <= limit and score < 1 for score in own))


def _unscripted(sentences: Gist, script: set[str], scores: Mapping[str, float]) -> Gist:
    """Where no role tells, a script or a form shows in that many records have it word for word."""
    others = tuple(
        own for own in sentences if len(own) < _SHORTEST_SCRIPT or _pattern(own) not in script
    )
    return others if any(scores.get(own, 0) < _SAYS_SOMETHING for own in others) else sentences


def _pattern(sentence: str) -> str:
    return _BLANK.sub("", sentence)


def _has_customer(call: Call) -> bool:
    return any(known_role(said.speaker) == "customer" for said in call.utterances)


def _sentences(call: Call) -> Iterator[str]:
    """Of everyone but the agent, unless no one else speaks."""
    others = [own for own in call.utterances if known_role(own.speaker) not in ("agent", "system")]
    for said in others or call.utterances:
        sentences = (" ".join(own.split()) for own in _SENTENCE_END.split(said.text[:_READ]))
        yield from (own.translate(_PLAIN) for own in sentences if any(map(str.isalpha, own)))


def _first(characters: int, sentences: Iterable[str]) -> Gist:
    kept: dict[str, None] = {}
    for sentence in sentences:
        if sentence not in kept:
            kept[sentence[:characters]] = None
            if (characters := characters - len(sentence)) <= 0:
                break
    return tuple(kept)
