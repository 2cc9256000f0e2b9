from types import SimpleNamespace

import numpy as np
import pytest

from utterly_runtime.calls.heads import Head
from utterly_runtime.calls.settings import LabelSet


def predictions(thresholds, logits):
    head = Head(LabelSet(("a", "b"), thresholds), 2 * np.eye(2), np.ones(2))
    predictions = head.predict(head.logits((np.array(logits, np.float32) - 1) / 2))
    rows = zip(predictions.labels(), predictions.dicts(), strict=True)
    return [SimpleNamespace(labels=labels, scores=scores) for labels, scores in rows]


def test_each_label_has_its_own_threshold():
    first, second = predictions((0.2, 0.8), np.log([[1 / 3, 3], [9, 9]]))
    assert dict(first.scores) == pytest.approx({"a": 0.25, "b": 0.75})
    assert (first.labels, second.labels) == (("a",), ("a", "b"))


def test_multi_class_gives_the_likeliest_label_alone():
    [prediction] = predictions(None, np.log([[1, 3]]))
    assert dict(prediction.scores) == pytest.approx({"a": 0.25, "b": 0.75})
    assert prediction.labels == ("b",)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("thresholds", [None, (0.5, 0.5)])
def test_huge_logits_do_not_overflow(thresholds):
    [prediction] = predictions(thresholds, [[-1e4, 1e4]])
    assert dict(prediction.scores) == pytest.approx({"a": 0, "b": 1})


def test_an_untrained_level_decides_nothing():
    head = Head.untrained(4)
    predictions = head.predict(head.logits(np.ones((2, 4), np.float32)))
    assert (predictions.labels(), predictions.dicts()) == ([(), ()], [{}, {}])


@pytest.mark.parametrize(
    ("rows", "features", "labels"),
    [(300, 768, 31), (130, 24, 1), (3, 130, 5_000), (0, 64, 2)],  # each ends on a part of a block
)
def test_blocks_add_up_to_the_whole_product(rows, features, labels):
    rng = np.random.default_rng(0)
    weight, bias = rng.normal(size=(labels, features)) / features**0.5, rng.normal(size=labels)
    max_pooled, thresholds = rng.random((rows, features), np.float32), rng.random(labels)
    names = np.arange(labels).astype(str)
    head = Head(LabelSet(tuple(names), tuple(thresholds)), weight, bias)
    given = head.predict(head.logits(max_pooled))
    right = 1 / (1 + np.exp(-(max_pooled @ weight.T + bias)))
    np.testing.assert_allclose(given.scores, right, atol=1e-6)
    assert given.labels() == [tuple(names[row >= thresholds]) for row in given.scores]
