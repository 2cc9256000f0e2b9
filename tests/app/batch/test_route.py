import json

import pytest

import utterly
from tests.ticket_bundles import TOPICS, random_ticket_bundle
from utterly.cli import main


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return random_ticket_bundle(tmp_path_factory.mktemp("tickets")).path


@pytest.fixture
def route(bundle, tmp_path, capsys):
    def run(content, *flags, model=bundle):
        (tmp_path / "tickets.csv").write_text(content)
        words = (tmp_path / "tickets.csv", "--model", model, "--engine", "onnx", *flags)
        return main(["route", *map(str, words)]), *capsys.readouterr()

    return run


def test_json_lines_are_the_models_results(route, bundle):
    status, out, _ = route("id,text,age,plan\na,It's late,31,pro\nb,Wrong bill,,\n", "--json")
    tickets = [
        {"id": "a", "text": "It's late", "age": "31", "plan": "pro"},
        {"id": "b", "text": "Wrong bill", "age": None, "plan": None},
    ]
    expected = [result.to_dict() for result in utterly.load(bundle, "onnx").route(tickets)]
    assert (status, [json.loads(line) for line in out.splitlines()]) == (0, expected)


def test_the_table_shows_a_users_text_as_text(route):
    status, out, _ = route("id,text\n[red]7,late [bold]parcel\x1b[2J\n")
    assert status == 0
    assert "Ticket [red]7\nlate [bold]parcel\\x1b[2J\n" in out
    assert sum(topic in out for topic in TOPICS) == 3
    assert "Keywords: " in out


def test_a_table_of_articles_replaces_the_bundles(route, tmp_path):
    rows = "".join(f"{topic.upper()},On {topic},https://example.com/{topic}\n" for topic in TOPICS)
    (tmp_path / "articles.csv").write_text(f"topic,title,url\n{rows}")
    flags = ("--articles", tmp_path / "articles.csv")
    for topic in json.loads(route("text\nlate\n", *flags, "--json")[1])["topics"]:
        title, url = f"On {topic['label']}", f"https://example.com/{topic['label']}"
        assert topic["articles"] == [{"title": title, "url": url}]
        assert f"{title}: {url}" in route("text\nlate\n", *flags)[1]


def test_a_model_of_features_needs_no_text(route, tmp_path):
    model = random_ticket_bundle(tmp_path / "features", inputs="features").path
    status, out, _ = route("age,plan\n31,pro\n", "--json", model=model)
    assert (status, len(json.loads(out)["topics"]), json.loads(out)["keywords"]) == (0, 3, [])


def test_a_bad_feature_is_named_with_its_line(route):
    status, _, err = route("text,age\nlate,31\nlate,old\n")
    assert status == 3
    assert "line 3: feature 'age' is not a number" in err
