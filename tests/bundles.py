"""Small call bundles with random weights, and calls to run through them. No torch."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from utterly_export.calls.graph import call_graph
from utterly_models.calls.vocabulary import learn_vocabulary
from utterly_runtime.bundle import BAG_OF_WORDS, ONNX_FP32, ONNX_INT8, PROBE, WEIGHTS, write_bundle
from utterly_runtime.calls.architecture import TOWERS, Architecture
from utterly_runtime.calls.bag_of_words import BagOfWords
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.calls.settings import CallSettings, LabelSet
from utterly_runtime.calls.tokenizer import TOKENIZER
from utterly_runtime.probe import make_probe

EXAMPLE_CALLS = Path(__file__).parents[1] / "examples" / "calls.jsonl"

ARCHITECTURE = Architecture(400, 16, (3, 5), (8, 16), (1, 2))  # it reaches 12 tokens a side
CALL_LABELS = ("billing", "delivery", "complaint")
UTTERANCE_LABELS = ("greeting", "question", "refund", "goodbye")

_WORDS = (
    "hello I would like to know why my parcel is late and the bill was wrong can you please "
    "check order number 4417 yes no thanks sorry refund today tomorrow café goodbye"
)


def random_calls(utterance_counts, *, seed=0, most_words=12):
    """One call for each count, in the words that the random bundles' tokenizer knows."""
    rng, words = np.random.default_rng(seed), _WORDS.split()

    def utterance(turn):
        text = " ".join(rng.choice(words, rng.integers(1, most_words + 1)))
        return Utterance(("customer", "agent")[turn % 2], text)

    return [
        Call(tuple(utterance(turn) for turn in range(count)), id=f"call-{index}")
        for index, count in enumerate(utterance_counts)
    ]


def random_call_weights(architecture, *, seed=0, call_labels=3, utterance_labels=4):
    """Weights that keep activations near 1 and logits within a few units of 0."""
    rng = np.random.default_rng(seed)
    weights = {
        "embedding.weight": rng.normal(size=(architecture.vocabulary, architecture.embedding))
    }

    def add(name, *shape, gain=1.0):
        weights[f"{name}.weight"] = rng.normal(size=shape) * gain / np.sqrt(np.prod(shape[1:]))
        weights[f"{name}.bias"] = rng.normal(size=shape[0]) * 0.1

    width = architecture.embedding
    for layer, filters in enumerate(architecture.filters):
        for tower, kernel_size in zip(TOWERS, architecture.kernel_sizes, strict=True):
            add(f"layers.{layer}.{tower}.conv1", filters, kernel_size, width, gain=1.2)
            add(f"layers.{layer}.{tower}.conv2", filters, kernel_size, filters)
            if width != filters:
                add(f"layers.{layer}.{tower}.skip", filters, 1, width, gain=0.7)
        width = len(TOWERS) * filters
    for head, labels in (("call_head", call_labels), ("utterance_head", utterance_labels)):
        if labels:
            add(head, labels, width)
            # Features are all positive: a row with a mean would push its score to 0 or 1.
            weights[f"{head}.weight"] -= weights[f"{head}.weight"].mean(axis=1, keepdims=True)
    return {name: weight.astype(np.float32) for name, weight in weights.items()}


@cache
def _vocabulary():
    return learn_vocabulary(random_calls([20] * 10), ARCHITECTURE.vocabulary)


def random_call_bundle(
    path,
    *,
    causal=False,
    seed=0,
    architecture=None,
    int8=False,
    int8_f1_loss=None,
    multi_class=False,
    bag_of_words=True,
    call_labels=CALL_LABELS,
    utterance_labels=UTTERANCE_LABELS,
    probe=False,
):
    """`auto` takes the int8 graph only if `int8_f1_loss` is given too. () leaves a level out."""
    architecture = architecture or ARCHITECTURE
    if causal:
        architecture = replace(architecture, causal=True)
    weights = random_call_weights(
        architecture,
        seed=seed,
        call_labels=len(call_labels),
        utterance_labels=len(utterance_labels),
    )
    vocabulary = _vocabulary()
    files = {
        WEIGHTS: safetensors.numpy.save(weights),
        TOKENIZER: vocabulary.tokenizer_json.encode(),
        ONNX_FP32: call_graph(architecture, weights, "fp32"),
    }
    if bag_of_words and call_labels:
        shape = (architecture.vocabulary, len(call_labels))
        table = np.random.default_rng(seed).normal(size=shape).astype(np.float32)
        files[BAG_OF_WORDS] = BagOfWords(table, usual_tokens=20).to_bytes()
    if int8:
        from utterly_export.calls.int8 import int8_call_graph

        calibration = vocabulary.tokenizer().encode(c.utterances for c in random_calls([12] * 8))
        files[ONNX_INT8] = int8_call_graph(architecture, weights, list(calibration))

    def label_set(names, multi_class=False):
        rule = (None, "softmax") if multi_class else ((0.5,) * len(names), "sigmoid")
        return LabelSet(names, *rule) if names else None

    settings = CallSettings(
        architecture,
        vocabulary.roles,
        label_set(call_labels, multi_class),
        label_set(utterance_labels),
        int8_f1_loss,
    )
    return written(path, "calls", settings, files, probe)


def written(path, kind, settings, files, probe):
    bundle = write_bundle(Path(path), kind, settings, files)
    if not probe:
        return bundle
    return write_bundle(bundle.path, kind, settings, files | {PROBE: make_probe(bundle)})
