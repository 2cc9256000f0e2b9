"""Word vectors: trained on the tickets by fastText, pretrained and pruned, or a teacher's."""

import struct
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from utterly_models.teachers.encoder import Encoder
from utterly_models.teachers.token_vectors import general_words, token_vectors
from utterly_models.tickets.corpus import Corpus
from utterly_models.training.privacy import has_long_number, shared_by_records
from utterly_models.training.run import Run
from utterly_readers.files import place, text_lines
from utterly_runtime.arrays import Float32, offsets_of
from utterly_runtime.disk import naming
from utterly_runtime.errors import InputError
from utterly_runtime.extras import require
from utterly_runtime.stopping import nothing_to_unwind
from utterly_runtime.text.cleaning import LINE_END, words_of
from utterly_runtime.text.hashing import Spelling, plain
from utterly_runtime.text.vectors import Subwords, WordVectors

WIDTH = 96
MOST_WORDS = 20_000
MOST_PRETRAINED_WORDS = 50_000
SUBWORDS = Subwords(shortest=3, longest=5, buckets=16_000)

# Skip-gram reads about this many words, so a small corpus gets more passes.
_WORDS_TO_READ = 12_000_000
_FEWEST_PASSES, _MOST_PASSES = 3, 40
# In less text than this, a word that was seen once still teaches its subwords.
_SMALL_CORPUS = 20_000
_FEWEST_GENERAL_WORDS = 3_000
_SUBWORD_PENALTY = 3.0
_UNUSED = 0.01  # what a word that no ticket has weighs in the centre and the spread
_BIN_MAGIC = (793_712_314).to_bytes(4, "little")
# A .bin file starts with these, among others: width, buckets, entries, words, labels.
_BIN_HEADER = struct.Struct("<8xi28xi20x3i16x")
_LARGEST = 10_000  # a bundle holds vectors in fp16


def trained_vectors(corpus: Corpus, spell: Spelling) -> WordVectors:
    """With hashed words there are no subwords: a hash's letters mean nothing."""
    counts = _counts(corpus)
    subwords = SUBWORDS if spell is plain else None
    model = skip_gram(([spell(word) for word in words] for words in corpus), counts, subwords)
    words = _kept_words(corpus, counts)
    rows = np.array([model.get_word_vector(spell(word)) for word in words])
    buckets = model.get_input_matrix()[len(model.words) :]
    return _assembled(dict(zip(words, rows, strict=True)), counts, spell, subwords, buckets)


def teacher_vectors(encoder: Encoder, corpus: Corpus, spell: Spelling, run: Run) -> WordVectors:
    """The tickets' own words, then others that the teacher knows. Subwords are fitted to them."""
    counts = _counts(corpus)
    words = _kept_words(corpus, counts)[: MOST_WORDS - _FEWEST_GENERAL_WORDS]
    general = general_words(encoder, words, MOST_WORDS - len(words))
    words += [word for word in general if words_of(word) == [word, LINE_END]]
    rows = normalize(token_vectors(encoder, words, WIDTH, run))
    subwords, buckets = None, rows[:0]
    if spell is plain:
        subwords, pieces = SUBWORDS, list(map(SUBWORDS.rows, words))
        entries = np.fromiter(chain.from_iterable(pieces), np.int32)
        spelling = (np.ones(len(entries), np.float32), entries, offsets_of(map(len, pieces)))
        spellings = sparse.csr_matrix(spelling, (len(words), SUBWORDS.buckets))
        ridge = Ridge(_SUBWORD_PENALTY, fit_intercept=False, solver="sparse_cg", tol=0.01)
        buckets = ridge.fit(spellings, rows).coef_.T
    return _assembled(dict(zip(words, rows, strict=True)), counts, spell, subwords, buckets)


def skip_gram(
    corpus: Iterable[Sequence[str]], counts: Counter[str], subwords: Subwords | None
) -> Any:
    """The library's model."""
    sizes = subwords or Subwords(0, 0, 0)
    # The file has no name, so no way of ending leaves users' text behind.
    with naming(tempfile.gettempdir()), tempfile.TemporaryFile("w", encoding="utf-8") as file:
        file.writelines(" ".join(words) + "\n" for words in corpus)
        file.seek(0)
        return _library().train_unsupervised(
            f"/dev/fd/{file.fileno()}",
            model="skipgram",
            dim=WIDTH,
            epoch=min(max(_WORDS_TO_READ // counts.total(), _FEWEST_PASSES), _MOST_PASSES),
            minCount=_least_count(counts),
            minn=sizes.shortest,
            maxn=sizes.longest,
            bucket=sizes.buckets,
            label="\t",  # no word is a label
            thread=1,  # more threads race, and a run would not repeat
            verbose=0,
        )


def pretrained_vectors(path: Path, corpus: Corpus, spell: Spelling) -> WordVectors:
    """The tickets' own words, then the file's first words, which are its commonest."""
    counts = _counts(corpus)
    wanted = dict.fromkeys(_kept_words(corpus, counts))
    with path.open("rb") as file:
        is_binary = file.read(len(_BIN_MAGIC)) == _BIN_MAGIC
    found: dict[str, Float32] = {}
    others = 0
    for spelled, vector in _bin_entries(path, wanted) if is_binary else _vec_entries(path):
        word = spelled.lower()  # of several casings, the commonest is kept
        if word in found:
            continue
        if word not in wanted:
            if others == MOST_PRETRAINED_WORDS - len(wanted) or words_of(word) != [word, LINE_END]:
                continue
            others += 1
        found[word] = vector()
    if not (counts.keys() - {LINE_END}) & found.keys():
        raise InputError(f"{path} has none of the tickets' words")
    # The tickets' words that the file lacks start at the centre, and training moves them.
    centre = np.mean([found[word] for word in counts if word in found], axis=0)
    rows = dict.fromkeys(wanted, centre) | found
    return _assembled(rows, counts, spell, None, np.zeros((0, len(centre)), np.float32))


def _bin_entries(path: Path, wanted: Iterable[str]) -> Iterator[tuple[str, Callable[[], Float32]]]:
    # At the end of a file that is cut short, the library reads on until memory is full.
    if path.stat().st_size < _least_size(path):
        raise InputError(f"{path} is cut short or quantized: download the whole .bin again")
    try:
        with nothing_to_unwind():
            model = _library().load_model(str(path))
    except (ValueError, RuntimeError, MemoryError) as error:
        raise InputError(f"{path}: fastText cannot load it: {error}") from None
    # The wanted words come again at the end: those that it lacks get their subwords' vector.
    for word in [*model.get_words(on_unicode_error="replace"), *wanted]:
        if len(model.get_subwords(word)[1]):
            yield word, partial(model.get_word_vector, word)


def _least_size(path: Path) -> int:
    """The bytes of a .bin file's header, entries and two matrices, without its words' letters."""
    with path.open("rb") as file:
        header = file.read(_BIN_HEADER.size).ljust(_BIN_HEADER.size, b"\0")
    width, buckets, entries, words, labels = map(int, _BIN_HEADER.unpack(header))
    return _BIN_HEADER.size + 10 * entries + 4 * width * (words + buckets + (labels or words))


def _vec_entries(path: Path) -> Iterator[tuple[str, Callable[[], Float32]]]:
    """Each word, and how to parse its numbers: most of a million lines are not needed."""
    lines = text_lines(path)
    header = next(lines, "").split()
    if len(header) != 2 or not all(field.isdecimal() and int(field) for field in header):
        raise InputError(f"{place(path, 1)}: not fastText vectors: give a .bin or a .vec file")

    def parse(numbers: str, line: int) -> Float32:
        with suppress(ValueError):
            vector = np.array(numbers.split(), np.float32)
            if len(vector) == int(header[1]) and np.all(np.abs(vector) < _LARGEST):
                return vector
        raise InputError(f"{place(path, line)}: a word and {header[1]} finite numbers are needed")

    for number, line in enumerate(lines, 2):
        if line.strip():
            word, _, numbers = line.partition(" ")
            yield word, partial(parse, numbers, number)


def _assembled(
    rows: dict[str, Float32],
    counts: Counter[str],
    spell: Spelling,
    subwords: Subwords | None,
    buckets: Float32,
) -> WordVectors:
    # Sorted by spelling: in order of frequency, hashes would tell much of their words.
    words = sorted(rows, key=spell)
    table = np.array([rows[word] for word in words], np.float32)
    usage = np.sqrt([counts[word] for word in words]) + _UNUSED
    centre = np.average(table, axis=0, weights=usage).astype(np.float32)
    spread = np.sqrt(np.average(np.square(table - centre).mean(axis=1), weights=usage)) or 1
    spelled = [spell(word) for word in words]
    all_rows = np.vstack([table, buckets])
    return WordVectors(spelled, all_rows, subwords, centre, np.array([spread], np.float32))


def _library() -> Any:
    require("fasttext", extra="train", purpose="making word vectors")
    import fasttext

    return fasttext


def _counts(corpus: Corpus) -> Counter[str]:
    return Counter(chain.from_iterable(corpus))


def _least_count(counts: Counter[str]) -> int:
    return 1 if counts.total() < _SMALL_CORPUS else 2


def _kept_words(corpus: Corpus, counts: Counter[str]) -> list[str]:
    """The commonest of those that a bundle may hold."""
    shared = shared_by_records(corpus) | {LINE_END}
    words = (word for word, _ in counts.most_common() if word in shared)
    return [word for word in words if not has_long_number(word)][:MOST_WORDS]
