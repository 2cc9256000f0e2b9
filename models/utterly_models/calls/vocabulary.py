"""A new model's tokens: a byte-level BPE, and a token for each role."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from utterly_models.training.privacy import FEWEST_RECORDS, is_private, shared_by_records
from utterly_runtime.calls.records import Call
from utterly_runtime.calls.settings import Roles
from utterly_runtime.calls.tokenizer import CallTokenizer, normalize
from utterly_runtime.text.roles import UNKNOWN, known_role, role_name

_MOST_ROLES = 4  # what RoBERTa's spare rows hold, beside the unknown role
# A speaker in fewer calls than this is taken for a person rather than a role.
_LEAST_SHARE_OF_CALLS = 0.1
# No token spans two of these. A mark stays with its letter, as the vowels of Hindi and Thai must,
# and digits come in threes at most, so that no token is someone's number.
_PIECES = r"'(?:s|t|re|ve|m|ll|d)| ?[\p{L}\p{M}]+| ?\p{N}{1,3}| ?[^\s\p{L}\p{M}\p{N}]+|\s+"


@dataclass(frozen=True)
class Vocabulary:
    tokenizer_json: str
    roles: Roles
    size: int

    def tokenizer(self) -> CallTokenizer:
        return CallTokenizer(self.tokenizer_json, self.roles)

    def texts(self) -> list[str]:
        """What each token stands for."""
        bpe = Tokenizer.from_str(self.tokenizer_json)
        texts: list[str] = bpe.decode_batch([[i] for i in range(self.size)], False)
        return texts

    def with_words(self, words: Sequence[str]) -> "Vocabulary":
        """A token more for each of these words that has none."""
        bpe, stored = Tokenizer.from_str(self.tokenizer_json), json.loads(self.tokenizer_json)
        vocabulary = stored["model"]["vocab"]
        for word in words:
            pieces = bpe.pre_tokenizer.pre_tokenize_str(bpe.normalizer.normalize_str(f" {word}"))
            if len(pieces) == 1:
                vocabulary.setdefault(pieces[0][0], len(vocabulary))
        stored["model"]["ignore_merges"] = True  # no merges lead to them
        return Vocabulary(_compact(stored), self.roles, len(vocabulary))


def learn_vocabulary(calls: Sequence[Call], size: int) -> Vocabulary:
    """A BPE of at most `size` tokens. It ignores letter case, as recognisers differ in it."""
    bpe = Tokenizer(models.BPE())
    bpe.normalizer = normalizers.Sequence(
        [normalizers.NFKC(), normalizers.Lowercase(), normalizers.Replace("\u2019", "'")]
    )
    bpe.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(_PIECES), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    bpe.decoder = decoders.ByteLevel()
    role_tokens = [f"<speaker{index}>" for index in range(1 + _MOST_ROLES)]
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        min_frequency=FEWEST_RECORDS,
        special_tokens=role_tokens,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    texts = [normalize(" ".join(said.text for said in call.utterances)) for call in calls]
    bpe.train_from_iterator(texts, trainer)
    return with_roles(_without_private_tokens(bpe, texts), role_tokens, calls)


def _without_private_tokens(bpe: Tokenizer, texts: Sequence[str]) -> Tokenizer:
    """Undoes the merges that too few calls need, however often those few say them."""
    stored = json.loads(bpe.to_str())
    model = stored["model"]
    within: dict[str, set[str]] = {}  # a merged token, and those that it was built from
    for left, right in model["merges"]:
        within.setdefault(left + right, {left + right}).update(
            within.get(left, ()), within.get(right, ())
        )

    def merges_in(text: str) -> frozenset[str]:
        tokens = frozenset(bpe.encode(text).tokens)
        return tokens.union(*(within.get(token, ()) for token in tokens))

    private = within.keys() - shared_by_records(map(merges_in, texts))
    kept = [
        token for token in sorted(model["vocab"], key=model["vocab"].get) if token not in private
    ]
    model["vocab"] = {token: index for index, token in enumerate(kept)}
    model["merges"] = [pair for pair in model["merges"] if "".join(pair) not in private]
    return Tokenizer.from_str(_compact(stored))


def _compact(stored: dict[str, Any]) -> str:
    return json.dumps(stored, ensure_ascii=False, separators=(",", ":"))


def with_roles(bpe: Tokenizer, spare_tokens: Sequence[str], calls: Sequence[Call]) -> Vocabulary:
    """Gives the first spare token to unknown speakers, and the others to the commonest roles."""
    unknown, *ids = map(bpe.get_vocab().__getitem__, spare_tokens)
    distinct = {tuple(said.text for said in call.utterances): call for call in calls}.values()
    counts = Counter(n for c in distinct for n in {role_name(u.speaker) for u in c.utterances})
    names = [
        name
        for name, count in counts.items()
        if count >= _LEAST_SHARE_OF_CALLS * len(distinct)
        and (count >= FEWEST_RECORDS or known_role(name) or name == UNKNOWN)
        and not is_private(name)
    ]
    names.sort(key=lambda name: (-counts[name], name))
    roles = Roles(dict(zip(names, ids, strict=False)), unknown)
    return Vocabulary(bpe.to_str(), roles, bpe.get_vocab_size())
