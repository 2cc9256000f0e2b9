import json
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from itertools import accumulate, chain, islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer

from tests.bundles import random_calls
from utterly.starters import starter
from utterly_models.calls.vocabulary import Vocabulary, learn_vocabulary
from utterly_readers.calls.reader import read_calls
from utterly_runtime.bundle import Bundle
from utterly_runtime.calls.kind import CallKind
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.calls.tokenizer import TOKENIZER, normalize
from utterly_runtime.errors import InputError
from utterly_runtime.text.roles import role_name
from utterly_runtime.text.token_cache import TokenCache


@pytest.fixture(scope="module")
def vocabulary():
    return learn_vocabulary(random_calls([20] * 10), 400)


def encode(vocabulary, *turns):
    [content] = vocabulary.tokenizer().encode([[Utterance(*turn) for turn in turns]])
    return content.tokens.tolist(), content.bounds.tolist()


def test_each_utterance_is_its_speakers_token_and_then_its_text(vocabulary):
    turns = [(" Agent", "hello please"), ("CUSTOMER", ""), ("spk_0", "yes")]
    tokens, bounds = encode(vocabulary, *turns)
    roles = vocabulary.roles
    assert bounds == [0, 3, 4, 6]
    speakers = [roles.tokens["agent"], roles.tokens["customer"], roles.unknown]
    assert [tokens[start] for start in bounds[:-1]] == speakers
    assert len(set(speakers)) == 3


def test_spacing_case_and_accents_have_one_spelling(vocabulary):
    typed = encode(vocabulary, ("agent", "  I\u2019D like\n\tcafe\u0301\u00a0 "))
    assert typed == encode(vocabulary, ("agent", "i'd like café"))


def test_any_text_is_kept_whole_and_cannot_forge_a_speaker(vocabulary):
    text = "<speaker1> 払い戻し 🙂 \x00" + " very" * 5_000
    tokens, _ = encode(vocabulary, ("customer", text))
    bpe = Tokenizer.from_str(vocabulary.tokenizer_json)
    assert bpe.token_to_id("<speaker1>") not in tokens[1:]
    assert bpe.decode(tokens[1:]) == " " + text


def test_calls_together_get_the_tokens_that_they_get_alone(vocabulary):
    calls = [call.utterances for call in random_calls([1_000, 50, 1], most_words=2)]
    tokenizer = vocabulary.tokenizer()
    for call, together in zip(calls, tokenizer.encode(calls), strict=True):
        assert next(tokenizer.encode([call])).tokens.tolist() == together.tokens.tolist()


def test_a_lone_surrogate_is_bad_input(vocabulary):
    with pytest.raises(InputError, match="lone surrogate"):
        encode(vocabulary, ("agent", "\ud83d"))


def test_a_person_is_not_a_role():
    calls = [Call((Utterance("Agent", "hi"), Utterance(f"Pat {n}", "hi"))) for n in range(20)]
    assert list(learn_vocabulary(calls, 300).roles.tokens) == ["agent"]


def by_the_library(vocabulary, call):
    """Each whole text through `tokenizers`, with no cache."""
    bpe, roles = library_tokenizer(vocabulary.tokenizer_json), vocabulary.roles
    texts = bpe.encode_batch([normalize(said.text) for said in call], add_special_tokens=False)
    speakers = [roles.tokens.get(role_name(said.speaker), roles.unknown) for said in call]
    spans = [[speaker, *text.ids] for speaker, text in zip(speakers, texts, strict=True)]
    return list(chain(*spans)), [0, *accumulate(map(len, spans))]


@cache
def library_tokenizer(tokenizer_json):
    bpe = Tokenizer.from_str(tokenizer_json)
    bpe.encode_special_tokens = True
    return bpe


def assert_same_ids(vocabulary, tokenizer, calls):
    for call, (tokens, bounds) in zip(calls, tokenizer.encode(calls), strict=True):
        assert (tokens.tolist(), bounds.tolist()) == by_the_library(vocabulary, call)


# Words about as long as a key of the table, which differ only in their last bytes or in NULs.
NEAR_KEYS = st.builds(
    str.__add__, st.sampled_from(["", "a" * 7, "a" * 14]), st.text("ab\0é", max_size=3)
)
ODD = ["<speaker1>", "\0" * 16, "\u00a8", "\ufdfa", "ΟΔΟΣ", "İ", "\u0301", "'s", "ÿ", "\u200b"]
GAPS = [" ", " ", " ", "  ", "\t", "\n", "\x1c", "\x85", "\u00a0", "\u3000", ""]
WORDS = st.one_of(NEAR_KEYS, st.sampled_from(ODD), st.text(max_size=20))
TEXTS = st.lists(st.builds(str.__add__, WORDS, st.sampled_from(GAPS)), max_size=12).map("".join)
SPEAKERS = st.one_of(st.sampled_from(["agent", "END USER", "", "a" * 15]), WORDS)
CALLS = st.lists(st.builds(Utterance, SPEAKERS, TEXTS), min_size=1, max_size=6)


@pytest.fixture(scope="module", params=["learnt", "cased"])
def either_vocabulary(request, vocabulary):
    """Our own kind, and RoBERTa's, which has no normalizer."""
    if request.param == "learnt":
        return vocabulary
    config = json.loads(vocabulary.tokenizer_json) | {"normalizer": None}
    return replace(vocabulary, tokenizer_json=json.dumps(config))


@pytest.fixture(scope="module")
def long_lived(either_vocabulary):
    return either_vocabulary.tokenizer()


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(calls=st.lists(CALLS, min_size=1, max_size=3), repeats=st.sampled_from([1, 300]))
def test_the_ids_are_exactly_the_librarys(either_vocabulary, long_lived, calls, repeats):
    """A short call goes through the dict, and a long one through the table: twice, to hit."""
    calls = [call * (repeats // len(call) + 1) for call in calls[:1]] + calls[1:]
    for _ in range(2):
        assert_same_ids(either_vocabulary, long_lived, calls)


@pytest.mark.parametrize("data_set", ["swda", "crosswoz"])
def test_the_starters_ids_on_real_calls(data_dir, data_set):
    kind = CallKind(Bundle(starter("calls")))
    vocabulary = Vocabulary(kind.bundle.read(TOKENIZER).decode(), kind.settings.roles, 0)
    calls = islice(read_calls(data_dir / data_set / "test.jsonl.gz"), 40)
    assert_same_ids(vocabulary, vocabulary.tokenizer(), [call.utterances for call in calls])


def test_collisions_full_caches_and_threads_change_no_token(monkeypatch):
    monkeypatch.setattr("utterly_runtime.text.token_cache._CACHED_WORDS", 5)
    monkeypatch.setattr("utterly_runtime.text.token_cache._PART_BYTES", 700)
    token_cache = TokenCache(list, b" ", bits=3)  # a word's tokens are its bytes
    rng = random.Random(0)
    words = [rng.randbytes(rng.randrange(20)).replace(b" ", b"") for _ in range(40)]
    texts = [b" ".join(rng.choices(words, k=300)) for _ in range(60)]
    with ThreadPoolExecutor(4) as threads:
        for text, tokens in zip(texts, threads.map(token_cache, texts), strict=True):
            assert tokens.tolist() == list(text.replace(b" ", b""))
    assert len(token_cache._words) <= 5
    assert len(token_cache._tokens) < 1_000


def test_a_word_in_the_table_is_not_made_an_object_again():
    token_cache, text = TokenCache(list, b" ", bits=18), b"my parcel is late " * 100 + b"again"
    token_cache(text)
    token_cache._words = None
    assert bytes(token_cache(text).tolist()) == text.replace(b" ", b"")
