"""Calls whose labels follow from a few words, so that a model learns them in seconds."""

from dataclasses import replace

import msgspec
import numpy as np
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from tests.bundles import random_calls
from utterly_runtime.calls.records import Call, Utterance

TOPICS = {"billing": "bill", "delivery": "parcel", "repair": "broken"}
ACTS = {"refund": "refund", "thanks": "thanks"}
_FILLER = ("hello", "please", "the", "my", "is", "today", "yes", "no")


def labelled_calls(count, *, seed=0, multi_label=False):
    """Each has one topic, and with `multi_label` its utterances' labels as well."""
    rng = np.random.default_rng(seed)

    def utterance(turn, *words):
        acts = tuple(act for act in ACTS if rng.random() < 0.3)
        words = [*words, *(ACTS[act] for act in acts), *rng.choice(_FILLER, 3)]
        return Utterance(("customer", "agent")[turn % 2], " ".join(rng.permutation(words)), acts)

    def call(index):
        topic = list(TOPICS)[index % len(TOPICS)]
        utterances = (utterance(0, TOPICS[topic]), utterance(1), utterance(2, TOPICS[topic]))
        acts = sorted({act for u in utterances for act in u.labels}) if multi_label else []
        return Call(utterances, id=index, labels=(topic, *acts))

    return [call(index) for index in range(count)]


def without_utterance_labels(call):
    return replace(call, utterances=tuple(replace(u, labels=None) for u in call.utterances))


def write_calls(path, calls):
    path.write_bytes(msgspec.json.Encoder().encode_lines(calls))
    return path


def small_roberta(folder, width=32):
    """A folder laid out as RoBERTa's is, in which "refund" and "parcel" mean the same."""
    import safetensors.torch
    import torch

    folder.mkdir(exist_ok=True)
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    spares = ["<unk>", "madeupword0000", "madeupword0001", "madeupword0002", "<mask>"]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=spares, initial_alphabet=alphabet)
    bpe.train_from_iterator([u.text for u in random_calls([200])[0].utterances], trainer)
    bpe.save(str(folder / "tokenizer.json"))
    table = torch.randn(bpe.get_vocab_size(), width, generator=torch.Generator().manual_seed(0))
    table[bpe.token_to_id("Ġrefund")] = table[bpe.token_to_id("Ġparcel")]
    weights = {"roberta.embeddings.word_embeddings.weight": table}
    safetensors.torch.save_file(weights, folder / "model.safetensors")
    return folder
