"""A new model's tokens: a byte-level BPE, and a token for each role."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from utterly_runtime.calls.records import Call
from utterly_runtime.calls.settings import Roles
from utterly_runtime.calls.tokenizer import CallTokenizer, normalize
from utterly_runtime.text.roles import role_name

_MOST_ROLES = 4  # what RoBERTa's spare rows hold, beside the unknown role
# A speaker in fewer calls than this is taken for a person rather than a role.
_LEAST_SHARE_OF_CALLS = 0.1


@dataclass(frozen=True)
class Vocabulary:
    tokenizer_json: str
    roles: Roles
    size: int

    def tokenizer(self) -> CallTokenizer:
        return CallTokenizer(self.tokenizer_json, self.roles)


def learn_vocabulary(calls: Sequence[Call], size: int) -> Vocabulary:
    """A BPE of at most `size` tokens. It ignores letter case, as recognisers differ in it."""
    bpe = Tokenizer(models.BPE())
    bpe.normalizer = normalizers.Sequence(
        [normalizers.NFKC(), normalizers.Lowercase(), normalizers.Replace("\u2019", "'")]
    )
    bpe.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bpe.decoder = decoders.ByteLevel()
    role_tokens = [f"<speaker{index}>" for index in range(1 + _MOST_ROLES)]
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        min_frequency=2,
        special_tokens=role_tokens,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    bpe.train_from_iterator((normalize(u.text) for c in calls for u in c.utterances), trainer)
    return with_roles(bpe, role_tokens, calls)


def with_roles(bpe: Tokenizer, spare_tokens: Sequence[str], calls: Sequence[Call]) -> Vocabulary:
    """Gives the first spare token to unknown speakers, and the others to the commonest roles."""
    unknown, *ids = map(bpe.get_vocab().__getitem__, spare_tokens)
    counts = Counter(name for c in calls for name in {role_name(u.speaker) for u in c.utterances})
    names = [name for name in counts if counts[name] >= _LEAST_SHARE_OF_CALLS * len(calls)]
    names.sort(key=lambda name: (-counts[name], name))
    roles = Roles(dict(zip(names, ids, strict=False)), unknown)
    return Vocabulary(bpe.to_str(), roles, bpe.get_vocab_size())
