"""Topics, features, batches, calibration and scores: all of training but the network."""

from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from utterly_models.tickets.calibration import fit_temperature
from utterly_models.tickets.evaluation import TopicScore, evaluate
from utterly_models.tickets.examples import Examples
from utterly_models.tickets.learner import Recipe
from utterly_models.tickets.schema import infer_features
from utterly_models.tickets.topics import NO_TOPIC, check_topics, choose_topics, topic_indices
from utterly_models.training.validation import split
from utterly_runtime.errors import InputError
from utterly_runtime.text.hashing import plain
from utterly_runtime.tickets.features import FeatureEncoder
from utterly_runtime.tickets.records import Ticket, TicketResult, Topic

TABLE = [
    Ticket(
        "",
        {
            "Spend": "" if row % 7 == 0 else f"{2.0**row}",
            "plan": ("free", "Free", "pro")[row % 3],
            "zip": str(10_001 + row % 2),
            "item": f"part {row}",
            "region": "north",
            "notes": "",
        },
    )
    for row in range(40)
]


def labelled(*labels):
    return [Ticket("", label=label) for label in labels]


def test_rare_topics_fold_into_other():
    tickets = labelled("b", "B", "b", "a", "a", "c", "d")
    assert choose_topics(tickets, None) == choose_topics(tickets, 4) == ("b", "a", "c", "d")
    topics = choose_topics(tickets, 2)
    assert topics == ("b", "a", "other")
    assert topic_indices(tickets, topics, folds=True).tolist() == [0, 0, 0, 1, 1, 2, 2]
    assert topic_indices(labelled("A", "c"), topics, folds=False).tolist() == [1, NO_TOPIC]


def test_the_users_own_other_takes_the_folded_topics():
    assert choose_topics(labelled("Other", "Other", "a", "a", "b"), 2) == ("Other", "a")
    with pytest.raises(InputError, match="at least two topics"):
        check_topics(choose_topics(labelled("a", "A"), None))


@pytest.mark.parametrize("seed", range(3))
def test_holding_out_takes_no_labels_only_ticket(seed):
    rare = [f"rare {number}" for number in range(50)]

    def labels_of(ticket):
        return [("tickets", ticket.label)]

    splits = split(labelled(*["a"] * 50, *rare), [], [], labels_of, seed)
    assert {ticket.label for ticket in splits.train} == {"a", *rare}
    assert splits.valid == labelled("a") * (100 - len(splits.train)) != []
    splits = split(labelled(*rare), [], [], labels_of, seed)
    assert (splits.train, splits.is_held_out) == (labelled(*rare), False)


def test_each_columns_kind_is_inferred_and_told():
    assert infer_features(TABLE, [], plain).types() == {
        "spend": "continuous",
        "plan": "categorical, 2 values",
        "zip": "categorical, 2 values",
        "item": "ignored, as its values seldom repeat",
        "region": "ignored, as it has one value",
        "notes": "ignored, as it is empty",
    }


@pytest.mark.parametrize(("wrong_in_ten", "names"), [(0, []), (1, []), (3, ["owner"])])
def test_an_owner_gives_the_label_away_though_some_tickets_change_hands(wrong_in_ten, names):
    tickets = [
        Ticket("", {"owner": "abcd"[(row + (row // 4 < wrong_in_ten)) % 4]}, label=str(row % 4))
        for row in range(40)
    ]
    assert infer_features(tickets, [], plain).schema.names == names


def test_flags_overrule_what_is_inferred():
    roles = [("ZIP", "continuous"), ("region", "categorical"), ("plan", "ignore")]
    schema = infer_features(TABLE, roles, plain).schema
    assert [feature.name for feature in schema.continuous] == ["spend", "zip"]
    assert [(f.name, len(f.categories)) for f in schema.categorical] == [("region", 1)]


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ([("age", "ignore")], "--ignore age: the tickets have no such feature"),
        ([("zip", "ignore"), ("zip", "continuous")], "two flags"),
        ([("plan", "continuous")], "'plan' is not a number.*--categorical plan"),
    ],
)
def test_a_flag_that_cannot_hold_is_refused(roles, message):
    with pytest.raises(InputError, match=message):
        infer_features(TABLE, roles, plain)


def test_a_skewed_number_is_scaled_evenly():
    values, known = FeatureEncoder(infer_features(TABLE, [], plain).schema, plain)(TABLE)[0].T
    assert known.tolist() == [row % 7 != 0 for row in range(40)]
    values = values[known == 1]
    assert np.all(np.diff(values) > 0)
    assert (values.mean(), values.std()) == pytest.approx((0, 1), abs=0.02)


def examples(count):
    words = [np.arange(1 + index % 9, dtype=np.int32) for index in range(count)]
    nothing = np.zeros((count, 0), np.float32)
    return Examples(words, np.eye(9, dtype=np.float32), nothing, nothing, np.arange(count), nothing)


@pytest.mark.parametrize("count", [2, 129, 1_000])
def test_batches_take_every_example_equally_often(count):
    data, seen, step = examples(count), Counter(), 0
    while seen.total() < 2 * count:
        batch = data.indices_at(step, batch_size=4, seed=0)
        assert 1 <= len(batch) <= 5
        seen.update(batch)
        step += 1
    assert seen == dict.fromkeys(range(count), 2)


@pytest.mark.parametrize(
    ("tickets", "words", "steps"),
    [
        (100, 10, 500),
        (6_400, 10, 1_600),
        (6_400, 200, 800),
        (64_000, 500, 3_000),
        (64_000, 0, 3_000),
    ],
)
def test_few_or_short_tickets_get_more_passes(tickets, words, steps):
    data = replace(examples(1), words=[range(words)] * tickets, topics=np.zeros(tickets))
    assert Recipe.for_data(data).steps == steps


def test_dropping_words_leaves_no_ticket_empty():
    batch = examples(9).batch([8, 0, 3], torch.device("cpu"), word_dropout=1.0)
    assert (batch.words.tolist(), batch.offsets.tolist()) == ([0, 0, 0], [0, 1, 2, 3])


@pytest.mark.parametrize("overconfidence", [0.5, 3])
def test_the_temperature_undoes_overconfidence(overconfidence):
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(5_000, 6))
    topics = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)  # draws from the softmax
    found = fit_temperature((overconfidence * logits).astype(np.float32), topics)
    assert found == pytest.approx(overconfidence, rel=0.05)


@pytest.mark.parametrize(("folds", "last"), [(False, ("new", 0)), (True, ("other", 100))])
def test_scores_against_a_worked_example(folds, last):
    def result(score, *labels):
        return TicketResult(None, "", tuple(Topic(label, score) for label in labels), ())

    results = [
        result(0.9, "a", "b", "c"),
        result(0.9, "b", "c", "other"),
        result(0.4, "a", "c", "b"),
        result(0.4, "a", "other", "b"),
    ]
    settings = SimpleNamespace(topics=("a", "b", "c", "other"), folds_topics=folds)
    score = evaluate(labelled("a", "A", "b", "new"), results, settings)
    assert (score.count, score.top1, score.top3) == (4, 25, 75 if folds else 50)
    assert score.calibration_error == pytest.approx(40)
    expected = {"a": TopicScore(50, 2), "b": TopicScore(100, 1), last[0]: TopicScore(last[1], 1)}
    assert score.topics == expected
