"""From utterances to tokens: a speaker's token, then the text's byte-level BPE tokens."""

from collections.abc import Iterable, Iterator, Sequence

from tokenizers import Tokenizer

from utterly_runtime.calls.joined import SEPARATOR, JoinedUtterances
from utterly_runtime.calls.packing import SpannedTokens
from utterly_runtime.calls.records import Utterance
from utterly_runtime.calls.settings import Roles
from utterly_runtime.engines.interface import BatchLimits
from utterly_runtime.text.roles import role_name
from utterly_runtime.text.token_cache import TokenCache

TOKENIZER = "tokenizer.json"

# In the text the separator is a word, whose one token holds the next speaker's place.
_AS_WORD = b" " + SEPARATOR + b" "
_NEXT_SPEAKER = -1
# Short calls are looked up together, in bytes of text, to share the arrays' fixed cost.
_TOGETHER = BatchLimits(tokens=48_000, sequences=256)


def normalize(text: str) -> str:
    """One space before each word, so that a word has one spelling wherever it stands."""
    return " ".join(["", *text.split()])


class CallTokenizer:
    """No token spans two words, so each is encoded alone and the usual ones only once."""

    def __init__(self, tokenizer_json: str, roles: Roles) -> None:
        bpe = Tokenizer.from_str(tokenizer_json)
        self.size: int = bpe.get_vocab_size()
        bpe.no_truncation()
        bpe.no_padding()
        # Typing a speaker's token must not start an utterance.
        bpe.encode_special_tokens = True

        def encode_word(word: bytes) -> list[int]:
            if word == SEPARATOR:
                return [_NEXT_SPEAKER]
            # Words that a tab or a line break parts come here as one.
            ids: list[int] = bpe.encode(normalize(word.decode()), add_special_tokens=False).ids
            return ids

        def encode_speaker(name: bytes) -> list[int]:
            return [roles.tokens.get(role_name(name.decode()), roles.unknown)]

        self._bpe = bpe
        self._words = TokenCache(encode_word, b" ", bits=18)
        self._speakers = TokenCache(encode_speaker, SEPARATOR, bits=10)

    def encode(self, calls: Iterable[Sequence[Utterance]]) -> Iterator[SpannedTokens]:
        """Each call's tokens, with a span for each utterance."""
        return self.encode_joined(map(JoinedUtterances.of, calls))

    def encode_joined(self, calls: Iterable[JoinedUtterances]) -> Iterator[SpannedTokens]:
        for group in _TOGETHER.batches(calls, lambda call: len(call.texts)):
            if len(group) == 1:
                yield self._encode(group[0].speakers, group[0].texts)
                continue
            speakers, texts, lengths = zip(*group, strict=True)
            tokens, bounds = self._encode(SEPARATOR.join(speakers), SEPARATOR.join(texts))
            first = 0
            for length in lengths:
                own = bounds[first : first + length + 1]
                yield SpannedTokens(tokens[own[0] : own[-1]], own - own[0])
                first += length

    def token_ends(self, word: str) -> list[int]:
        """How many of a word's characters lie in each of its tokens and those before it."""
        offsets = self._bpe.encode(normalize(word), add_special_tokens=False).offsets
        return [max(end - 1, 1) for _, end in offsets]  # the space before it goes with its start

    def _encode(self, speakers: bytes, texts: bytes) -> SpannedTokens:
        # A separator at each end too, so that their places are the spans' bounds.
        words = b"".join([_AS_WORD[1:], texts.replace(SEPARATOR, _AS_WORD), _AS_WORD[:-1]])
        tokens = self._words(words)
        (bounds,) = (tokens == _NEXT_SPEAKER).nonzero()
        tokens[bounds[:-1]] = self._speakers(speakers)
        return SpannedTokens(tokens[:-1], bounds.astype(tokens.dtype))
