"""Finding topics, with the real default teacher."""

import csv
import json
from collections import Counter

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.preprocessing import normalize

import utterly
from tests.labelled_calls import write_calls
from tests.plain_requests import open_teacher
from utterly.cli import main
from utterly.discovery.teacher import TeacherOptions
from utterly.training.descriptions import read_descriptions
from utterly_models.discovery import clustering
from utterly_models.discovery.phrases import distinctive_phrases
from utterly_models.teachers.encoder import Encoder
from utterly_runtime.calls.records import Call, Utterance

REQUESTS = {
    "invoice": (
        "my invoice is too high",
        "the invoice has a wrong fee",
        "why is my invoice so big",
    ),
    "parcel": ("my parcel never arrived", "the courier lost my parcel", "where is my parcel"),
    "password": ("i forgot my password", "reset my password", "i am locked out by my password"),
}
ENDINGS = ("", " again", " this week", " this time", " right now")
SCRIPTS = (
    "Welcome to Northwind, where our spring sale on garden furniture has now begun.",
    "You have reached Contoso, and our new mobile app is ready for you to download.",
)
CHECKS = (("Your name?", "I am Sara Lund, born on 2 March 1980."), ("Postcode?", "It is LS12 4AB."))


@pytest.fixture(scope="module", autouse=True)
def teacher():
    """Opened once."""
    encoder = open_teacher()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Encoder, "load", lambda source, device: encoder)
        yield


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    return TeacherOptions(teacher_cache=tmp_path_factory.mktemp("cache"))


def scripted_calls(agent="agent", customer="customer"):
    """The request is a small part of each, and its id says which it is."""
    rng, calls = np.random.default_rng(0), []
    for word, requests in REQUESTS.items():
        for text in (request + ending for request in requests for ending in ENDINGS):
            question, answer = CHECKS[rng.integers(2)]
            turns = [
                SCRIPTS[rng.integers(2)],
                "Hello, good morning.",
                question,
                answer,
                "Go on.",
                text,
            ]
            said = map(Utterance, [agent, customer] * 3, turns)
            calls.append(Call(tuple(said), f"{word}-{len(calls)}"))
    return calls


@pytest.mark.parametrize("speakers", [("agent", "customer"), ("spk_0", "spk_1")])
def test_topics_are_the_requests_and_not_the_script_or_the_checks(speakers, options):
    calls = [*scripted_calls(*speakers), Call((Utterance("customer", "Hi. Thanks, bye."),), "idle")]
    found = utterly.discover(calls, options=options)
    *records, idle = found.records
    assert idle == ("idle", None)
    assert [id for id, topic in records if id.partition("-")[0] not in topic] == []
    assert [(own.records, own.share) for own in found.topics] == [(15, 15 / 46)] * 3
    requests = tuple(request for own in REQUESTS.values() for request in own)
    assert all(text.startswith(requests) for own in found.topics for text in own.examples)


def test_the_command_writes_descriptions_for_train_and_keeps_an_edited_file(
    tmp_path, options, capsys
):
    calls, topics = write_calls(tmp_path / "calls.jsonl", scripted_calls()), tmp_path / "topics.csv"
    flags = ["discover", str(calls), "-o", str(topics), f"--teacher-cache={options.teacher_cache}"]
    assert main([*flags, "--topics", "2", "--json"]) == 0
    lines = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [line["id"] for line in lines] == [call.id for call in scripted_calls()]
    described = read_descriptions(topics, None)
    counts = Counter(line["topic"] for line in lines).most_common()
    assert counts == list(zip((own.label for own in described), (30, 15), strict=True))
    topics.write_text("edited")
    assert (main(flags), topics.read_text()) == (1, "edited")
    assert "--overwrite" in capsys.readouterr().err


def test_with_a_model_only_unfamiliar_calls_count(options):
    new = [
        (f"my dog has been sick for {n} days", "I am sorry.", "my dog is sick") for n in range(12)
    ]
    texts = [("What is the weather in Chicago on Monday?",), *new]
    speakers = ("customer", "agent", "customer")
    calls = [Call(tuple(map(Utterance, speakers, own)), id) for id, own in enumerate(texts)]
    model = utterly.load()
    unfamiliar = [result.id for result in model.analyze(calls) if result.unfamiliar]
    assert 10 <= len(unfamiliar) < len(calls)
    found = utterly.discover(calls, model=model, topics=1, options=options)
    assert [id for id, topic in found.records if "dog" in topic or "sick" in topic] == unfamiliar
    assert found.topics[0].share == 1
    assert utterly.discover(calls[:2], model=model).topics == ()


def test_tickets_have_topics_too_which_quote_no_card(options):
    texts = ("{} large pizzas, on card 4111 1111 1111 1111", "my printer jams on page {}")
    tickets = [{"subject": text.format(n)} for text in texts for n in range(2, 8)]
    found = utterly.discover(tickets, options=options)
    assert [("pizza" in own.topic, "printer" in own.topic) for own in found.records] == [
        *[(True, False)] * 6,
        *[(False, True)] * 6,
    ]
    assert "4111" not in str(found.topics)


def test_each_canned_subject_is_a_topic_with_a_name(options):
    words = ("invoice", "parcel", "password", "printer", "holiday")
    found = utterly.discover([{"subject": f"about my {w}"} for w in words] * 3, options=options)
    assert [own.topic for own in found.records] == [*words] * 3


def test_a_table_that_excel_saved_in_its_own_encoding_gives_the_descriptions(tmp_path, options):
    texts = ("my parcel\u2019s lost \u2013 call 555 010 4477", "the \u201cprinter\u201d jams")
    tickets, path = [{"text": text} for text in texts] * 5, tmp_path / "topics.csv"
    found = utterly.discover(tickets, path, options=options)
    rows = list(csv.reader(path.read_text("utf-8-sig").splitlines()))
    with path.open("w", encoding="cp1252", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    assert len(found.topics) == 2
    assert {own.label: own.text for own in read_descriptions(path, None)} == found.descriptions


def test_small_talk_alone_is_refused(options):
    with pytest.raises(utterly.InputError, match="only small talk"):
        utterly.discover([{"text": "thank you very much"}] * 10, options=options)


@pytest.mark.parametrize(
    ("count", "asked", "cause"),
    [
        (9, {}, "too few calls"),
        (12, {"topics": 13}, "ask for fewer"),
        (12, {"output": "a.txt"}, "csv"),
    ],
)
def test_what_cannot_be_done_is_refused(count, asked, cause, options):
    with pytest.raises(utterly.InputError, match=cause):
        utterly.discover(scripted_calls()[:count], options=options, **asked)


def blobs(sizes):
    rng, truth = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    centres = rng.normal(size=(len(sizes), 64))
    return normalize(centres[truth] + 0.8 * rng.normal(size=(len(truth), 64))).astype("f4"), truth


def test_many_groups_of_very_different_sizes_are_found_also_beyond_the_tree(monkeypatch):
    monkeypatch.setattr(clustering, "_MOST_LINKED", 900)
    vectors, truth = blobs([400, 100] + [15] * 40)
    groups = clustering.cluster(vectors, np.ones(len(truth), int), None, 0)
    assert (groups.max() + 1, round(adjusted_rand_score(truth, groups), 2)) == (42, 1)


def test_groups_of_a_few_records_stay_apart_beside_a_flood_of_copies():
    vectors, truth = blobs([1] + [3, 4, 5] * 10)
    groups = clustering.cluster(vectors, np.where(truth == 0, 20_000, 1), None, 0)
    assert adjusted_rand_score(truth, groups) == 1


def test_the_silhouette_is_scikit_learns():
    vectors, truth = blobs([20, 5, 1])
    expected = silhouette_score(vectors, truth, metric="cosine")
    assert clustering._silhouette(vectors, np.ones(26, int), truth) == pytest.approx(
        expected, abs=1e-5
    )


def test_phrases_are_shared_by_several_records_in_any_script():
    bills = {(f"{name} wants the bill",): 1 for name in ("ann", "bob", "eve")}
    hotels = {(f"{start}酒店吗",): 1 for start in "订找住"}
    assert distinctive_phrases([bills, hotels], 5) == [{"bill": 1}, {"酒店": 1}]
    assert distinctive_phrases([{("a refund",): 3}, {("ann lee",): 2}], 5) == [{"refund": 1}, {}]
