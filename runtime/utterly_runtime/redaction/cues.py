"""What a call was last speaking of, by which a short number is known for what it is."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence

from utterly_runtime.redaction.digits import lowered

UTTERANCES_APART = 4  # at most, between a question and its answer, or a number's pieces

_CUES = re.compile(
    r"""\b(?:
      (?P<secret> cv[vc]2? | pin | (?:pass)?code | ending | ends[ ](?:in|with) | that[ ]ends
        | last[ ](?:four|4) | (?:three|3)[ ]digits | digits[ ]on[ ]the )
    | (?P<card> card | visa | master[ ]?card | amex | debit | long[ ]number )
    | (?P<phone> (?:tele|cell)?phone | mobile | cell | fax | whatsapp | call[ ]?back | area[ ]code
        | (?:call|reach|ring|text)[ ](?:me|you) | (?:contact|my|your|his|her|best|good)[ ]number )
    | (?P<account> account | acct | iban | routing | sort[ ]code | social | ssn | passport
        | medicare
        | (?:member(?:ship)?|policy|customer|client|subscriber|licen[cs]e|insurance|tax|patient)
          [ ](?:number|no|id) )
    | (?P<other> (?:zip|post(?:al)?|error|promo|discount|coupon|voucher)[ ]?code | zip | error
        | birth(?:day)? | born | expir\w{1,6} | flight | room | order | balance | amount
        | price | costs? | total )
    )\b""",
    re.VERBOSE,
)


class Cues:
    def __init__(self, texts: Sequence[str], answers: Iterable[int]) -> None:
        """`answers` are the utterances that will be asked about."""
        near = {max(index - back, 0) for index in answers for back in range(UTTERANCES_APART + 1)}
        found = [(i, cue) for i in sorted(near) for cue in _CUES.finditer(lowered(texts[i]))]
        self._places = [(index, cue.start()) for index, cue in found]
        self._names = [cue.lastgroup for _, cue in found]

    def before(self, place: tuple[int, int], back: int = 0) -> str | None:
        """The last cue before an utterance's character, or the one `back` before that."""
        index = bisect_right(self._places, place) - 1 - back
        is_near = index >= 0 and place[0] - self._places[index][0] <= UTTERANCES_APART
        return self._names[index] if is_near else None
