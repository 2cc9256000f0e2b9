from dataclasses import replace

import numpy as np
import pytest

from tests.ticket_bundles import SCHEMA, TOPICS, random_ticket_bundle, random_tickets
from utterly_runtime.errors import InputError
from utterly_runtime.text.hashing import plain
from utterly_runtime.tickets.features import FeatureEncoder
from utterly_runtime.tickets.kind import TicketKind
from utterly_runtime.tickets.packing import PART_WORDS
from utterly_runtime.tickets.records import MAX_CHARACTERS, Ticket


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    kinds = ("fusion", "text", "features")
    bundles = {k: random_ticket_bundle(tmp_path_factory.mktemp(k), inputs=k) for k in kinds}
    opened = {name: TicketKind(bundle) for name, bundle in bundles.items()}
    return {name: kind.model(kind.onnx_engine(threads=1)) for name, kind in opened.items()}


@pytest.fixture(scope="module")
def model(models):
    return models["fusion"]


def scores(result):
    return {topic.label: topic.score for topic in result.topics}


@pytest.mark.parametrize("inputs", ["fusion", "text", "features"])
def test_a_ticket_gets_the_same_result_alone_and_in_a_batch(models, inputs):
    # One word, either side of a part's end, several parts, and more tickets than one batch takes.
    tickets = random_tickets([1, 1, PART_WORDS - 1, PART_WORDS, 1_300, *range(2, 45)])
    together = models[inputs].route(tickets)
    assert np.ptp([result.topics[0].score for result in together]) > 0.02
    for ticket, batched in zip(tickets, together, strict=True):
        (alone,) = models[inputs].route([ticket])
        assert alone.id == batched.id == ticket.id
        assert scores(batched) == pytest.approx(scores(alone), abs=1e-5)


def test_a_result_has_the_three_likeliest_topics_at_the_bundles_temperature(model):
    ticket = {"id": 7, "text": "I'd paid $5", "features": {"age": 40, "plan": "pro"}}
    (logits,), _ = model.run(model.prepare([Ticket(ticket["text"], ticket["features"])]))
    expected = np.exp(logits / 0.8) / np.exp(logits / 0.8).sum()
    result = model.route([ticket])[0].to_dict()
    assert (result["id"], result["text"]) == (7, "I had paid this amount")
    assert [(topic["label"], topic["score"]) for topic in result["topics"]] == [
        (TOPICS[index], pytest.approx(expected[index])) for index in np.argsort(-expected)[:3]
    ]


def test_keywords_are_the_words_with_the_most_attention(model):
    words = ["my", "parcel", "is", "late", "and", "the", "bill", "was", "wrong"]
    ticket = Ticket(" ".join(words))
    _, (attention,) = model.run(model.prepare([ticket]))
    assert attention.sum() == pytest.approx(1)
    expected = [words[position] for position in np.argsort(-attention[:-1])[:5]]
    assert list(model.route([ticket])[0].keywords) == expected


def test_the_end_of_a_long_ticket_is_read(model):
    start = "my parcel is late " * PART_WORDS
    one, other = model.route([Ticket(start + end * 500) for end in ("refund ", "password ")])
    assert scores(one) != pytest.approx(scores(other), abs=1e-3)
    assert model.run(model.prepare([Ticket(start)]))[1][0].sum() == pytest.approx(1, abs=1e-4)


def test_only_a_topic_with_articles_lists_them(model):
    results = model.route(random_tickets(range(1, 30)))
    found = {t["label"]: t.get("articles") for r in results for t in r.to_dict()["topics"]}
    assert found.pop("billing") == [
        {"title": "Reading your bill", "url": "https://example.com/bill"}
    ]
    assert set(found.values()) == {None}


@pytest.mark.parametrize(
    ("features", "continuous", "categorical"),
    [
        ({"age": 15, "plan": "pro"}, [-0.5, 1], [0, 1, 0]),
        ({" Age": "15.0", "PLAN": " Pro ", "unused": "x"}, [-0.5, 1], [0, 1, 0]),
        ({"age": 1e300, "plan": "unseen"}, [1, 1], [0, 0, 0]),
        ({"age": "n/a", "plan": None}, [0, 0], [0, 0, 0]),
        ({"age": float("nan")}, [0, 0], [0, 0, 0]),
        ({}, [0, 0], [0, 0, 0]),
    ],
)
def test_features_are_scaled_and_what_is_unknown_is_zero(features, continuous, categorical):
    encoded = FeatureEncoder(SCHEMA, plain)([Ticket("", features)])
    assert [array.tolist() for array in encoded] == [[continuous], [categorical]]


def test_a_table_row_and_a_record_are_the_same_ticket(model):
    ticket = Ticket("late", {"age": 3, "plan": "team"})
    row = {"text": "late", "age": np.int64(3), "plan": np.str_("team")}
    nested = {"text": "late", "features": {"age": np.float32(3), "plan": "team"}}
    one, other, expected = model.route([row, nested, ticket])
    assert scores(one) == pytest.approx(scores(expected)) == scores(other)
    assert one.fields == {"age": 3, "plan": "team"}
    assert model.route([ticket]) != model.route([replace(ticket, features={})])
    assert model.route([]) == []


@pytest.mark.parametrize(
    ("tickets", "message"),
    [
        ({"text": "late"}, "put the ticket in a list"),
        ([{"body": "late"}], "missing required field `text`"),
        ([{"text": 5}], "not a valid ticket"),
        ([{"text": "a" * (MAX_CHARACTERS + 1)}], "limit of 1,000,000"),
        ([{"text": "", "age": "secret"}], "feature 'age' is not a number"),
        ([{"text": "", "age": "1,234"}], "decimals or thousands"),
        ([{"text": "", "age": 10**400}], "feature 'age' is not a"),
    ],
)
def test_a_bad_ticket_is_refused_without_quoting_it(model, tickets, message):
    with pytest.raises(InputError, match=message) as refusal:
        model.route(tickets)
    assert "secret" not in str(refusal.value)


PGP = "-----BEGIN PGP MESSAGE-----\n\nhQEMA5secret\n-----END PGP MESSAGE-----"
SMIME = "Content-Type: application/pkcs7-mime;\r\n name=smime.p7m\r\n\r\nMIIB6gYJKoZIhvcNAQcDoIIB2z"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no words"),
        (" \n?! ", "has no words"),
        (PGP, "is encrypted"),
        (f"Re: my bill\r\n\r\n{PGP}\nSent from my phone", "is encrypted"),
        (f"My bill\n{SMIME}", "is encrypted"),
        ("MIAGCSqGSIb3DQEHA6CAMIACAQAx", "is encrypted"),
        ("-----BEGIN PKCS7-----\nMIIB", "is encrypted"),
        (f"Help\nI cannot open this:\n{PGP}", None),
        ("-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\nmy bill is wrong", None),
    ],
)
def test_a_text_with_nothing_to_read_is_refused_where_text_is_read(models, text, cause):
    tickets = [Ticket("late", {"age": 3})] * 3 + [Ticket(text, {"age": 3})]
    assert len(models["features"].route(tickets)) == 4
    for inputs in ("fusion", "text"):
        if cause is None:
            assert len(models[inputs].route(tickets)) == 4
            continue
        with pytest.raises(InputError, match=rf"^tickets\[3\]: the ticket {cause}"):
            models[inputs].route(tickets)


def test_a_model_of_features_needs_one_of_them(models):
    tickets = [Ticket("late", {"age": "n/a", "other": 1}), Ticket("", {"Plan": "unseen"})]
    refused, routed = models["features"].route_each(tickets)
    assert str(refused) == "the ticket has none of the model's features"
    assert len(routed.topics) == 3


def test_a_refused_ticket_costs_no_other_and_is_named_by_its_place(model):
    good = random_tickets([2] * 1_030)
    tickets = [*good[:1_027], Ticket("late", {"age": "old"}), *good[1_027:]]
    results = list(model.route_each(tickets))
    assert "'age' is not a number" in str(results.pop(1_027))
    assert results == model.route(good)
    with pytest.raises(InputError, match=r"^tickets\[1027\]: feature 'age'"):
        model.route(tickets)
