from dataclasses import replace

import numpy as np
import pytest
import torch

import utterly
from tests.bundles import random_call_bundle, random_calls
from utterly_models.calls.blending import fit_blend
from utterly_models.calls.corpus import Corpus, prepare_corpus
from utterly_models.calls.examples import Example, targets_at
from utterly_models.calls.fitting import fit_calls, logits_of
from utterly_models.calls.labels import Task
from utterly_models.calls.recipe import Recipe
from utterly_models.calls.starting import new_network
from utterly_models.calls.thresholds import label_set
from utterly_models.training.run import Run
from utterly_runtime.calls.architecture import Architecture
from utterly_runtime.calls.records import Call, Utterance

RUN = Run(torch.device("cpu"))
TOPICS = ("billing", "delivery", "returns")


def calls_that_differ_only_in_how_often(count, seed):
    """Every call has each topic's word, too far from the next for the network to count them."""
    rng = np.random.default_rng(seed)

    def call(topic):
        words = rng.permutation([*TOPICS * 2, *[topic] * 5])
        return Call(tuple(Utterance("agent", f"so so {w} so so") for w in words), labels=(topic,))

    return [call(TOPICS[index % 3]) for index in range(count)]


@pytest.mark.parametrize(("bag_of_words", "least", "most"), [(True, 1, 1), (False, 0, 0.6)])
def test_bag_of_words_learn_what_a_maximum_cannot(bag_of_words, least, most):
    train, valid = (calls_that_differ_only_in_how_often(60, seed) for seed in (0, 1))
    train.append(replace(train[0], labels=None))
    architecture, recipe = Architecture(400, 8, (3, 3), (8,), (1,)), Recipe(max_steps=30)
    corpus = prepare_corpus(train, valid, architecture, recipe, RUN)
    network = new_network(corpus, replace(architecture, vocabulary=corpus.vocabulary.size), recipe)
    fitted = fit_calls(network, corpus, replace(recipe, bag_of_words=bag_of_words), RUN)
    logits = logits_of(network, corpus.valid, 16, RUN.device, fitted)["calls"]
    assert least <= (logits.argmax(1) == targets_at("calls", corpus.valid).argmax(1)).mean() <= most


def test_a_blend_finds_the_scale_of_a_true_model_and_drops_a_random_one():
    rng = np.random.default_rng(0)
    true, noise = rng.normal(size=(2, 3_000, 4)).astype(np.float32) * 2
    targets = (rng.random(true.shape) < 1 / (1 + np.exp(-true))).astype(np.float32)
    examples = [Example(None, {"calls": row[None]}) for row in targets]
    corpus = Corpus({"calls": Task(tuple("abcd"), False)}, None, None, examples, examples)
    blend = fit_blend([noise, true / 4 + 1], corpus)
    assert blend.weights == pytest.approx((0, 4), abs=0.2)
    assert blend.biases.tolist() == pytest.approx([-4] * 4, abs=0.3)


def test_one_wrong_label_among_a_few_does_not_move_a_blend():
    wrong = [Example(None, {"calls": np.array([[0, 1]], np.float32)})]
    corpus = Corpus({"calls": Task(("a", "b"), True)}, None, None, wrong, wrong)
    sure = np.array([[5, -5]], np.float32)
    blend = fit_blend([sure, sure], corpus)
    assert (blend.weights, blend.biases.tolist()) == ((0.5, 0.5), [0, 0])


def test_a_label_that_validation_lacks_keeps_a_threshold_of_a_half():
    logits = np.linspace(-5, -3, 60)[:, None]
    assert label_set(Task(("a",), False), logits, 0 * logits, calibrated=True).thresholds == (0.5,)


def test_calibrated_scores_keep_a_threshold_from_following_one_odd_positive():
    scores = np.array([0.001] * 40 + [0.02] + [0.1] * 3 + [0.9] * 3)
    logits, truth = np.log(scores / (1 - scores))[:, None], (scores == 0.02)[:, None] * 1.0
    task = Task(("rare",), multi_class=False)
    [plain], [steadied] = (
        label_set(task, logits, truth, calibrated=calibrated).thresholds
        for calibrated in (False, True)
    )
    assert plain < 0.02 < 0.1 < steadied < 0.9


def test_a_bundle_adds_each_tokens_vote_to_the_calls_logits(tmp_path):
    counted, plain = (
        utterly.load(
            random_call_bundle(tmp_path / str(bag_of_words), bag_of_words=bag_of_words).path, "onnx"
        )
        for bag_of_words in (True, False)
    )
    assert counted.analyze([]) == []
    calls = random_calls([1, 40])
    results = zip(calls, counted.analyze(calls), plain.analyze(calls), strict=True)
    for call, with_bag_of_words, without in results:
        [read] = counted.tokenizer.encode([call.utterances])
        scores = np.array([list(result.scores.values()) for result in (with_bag_of_words, without)])
        added = np.subtract(*np.log(scores / (1 - scores)))
        expected = sum(counted.heads.bag_of_words.table[read.tokens]) / (len(read.tokens) + 20)
        assert added == pytest.approx(expected, abs=1e-4)
        assert with_bag_of_words.utterances == without.utterances
