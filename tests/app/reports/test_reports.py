"""The reports, as headless Chromium lays them out."""

import json
import re
from collections import Counter
from dataclasses import replace

import pytest

import utterly
from tests.bundles import random_call_bundle, random_calls
from tests.labelled_calls import write_calls
from tests.ticket_bundles import TOPICS, random_ticket_bundle
from utterly.cli import main
from utterly.reports import limits
from utterly.reports.calls import calls_page
from utterly.reports.colours import colours_for
from utterly_runtime.calls.records import Call, CallResult, Utterance, UtteranceResult
from utterly_runtime.evidence import CallEvidence, explained_call

MARKUP = '"><script>document.title=1</script><img src=x onerror=alert(1)> &amp;'


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return random_call_bundle(tmp_path_factory.mktemp("bundle")).path


@pytest.fixture
def report(browser, tmp_path):
    """Runs a command and opens its page, which must fit a phone and fetch nothing."""
    page, path = browser.new_page(viewport={"width": 400, "height": 700}), tmp_path / "report.html"
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    def open_report(*words):
        assert main([*map(str, words), "--engine", "onnx", "-o", str(path)]) == 0
        page.goto(path.as_uri(), timeout=180_000)
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        page.set_viewport_size({"width": 1100, "height": 700})
        assert page.locator("script, img").count() == 0
        return page

    yield open_report
    page.close()
    assert requests == [path.as_uri()]


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_a_call_has_its_labels_its_time_line_and_its_words(report, bundle, tmp_path):
    (call,) = random_calls([4], seed=3)
    times = [(0, 10), (10, 20), (50, 75), (75, 100)]
    pairs = zip(call.utterances, times, strict=True)
    said = tuple(replace(u, start_ms=1000 * a, end_ms=1000 * b) for u, (a, b) in pairs)
    path = write_calls(tmp_path / "calls.jsonl", [replace(call, utterances=said)])
    page = report("analyze", path, "--model", bundle)
    (found,) = utterly.load(bundle, "onnx").explain([call])

    def words(evidence):
        spans = {(s.utterance, s.start, s.end) for own in evidence for v in own.values() for s in v}
        return [said[index].text[start:end] for index, start, end in sorted(spans)]

    assert sorted(texts(page, ".labels .chip bdi")) == sorted(found.labels) != []
    assert texts(page, "td.said") == [own.text for own in said]
    assert texts(page, "td.when") == ["0:00", "0:10", "0:50", "1:15"]
    assert texts(page, "td.said u") == words([found.evidence.call]) != []
    assert texts(page, "td.said mark") == words(found.evidence.utterances) != []
    lane, block = page.locator(".lane").first, page.locator(".lane a[href$='-3']")
    whole, third = lane.bounding_box(), block.bounding_box()
    assert (third["x"] - whole["x"]) / whole["width"] == pytest.approx(0.5, abs=0.01)
    assert third["width"] / whole["width"] == pytest.approx(0.25, abs=0.01)
    block.click()
    assert texts(page, "tr:target td.said") == [said[2].text]


def test_a_label_has_one_colour_all_over_the_page():
    def call(label, *heard):
        said = tuple(UtteranceResult("agent", "yes", (own,), {own: 0.9}) for own in heard)
        result = CallResult(None, 2, (label,), {label: 0.9}, said)
        return explained_call(result, CallEvidence({}, ({},) * len(said)))

    page = calls_page([call("bill", "hi", "bye"), call("card", "bye", "hi")])
    chips = Counter(re.findall(r'"chip (c\d)"><bdi>(\w+)', page))
    assert chips == {("c0", "hi"): 2, ("c1", "bye"): 2, ("c2", "bill"): 2, ("c3", "card"): 2}


def test_labels_that_meet_differ_in_colour_even_where_colours_run_out():
    records = [["greeting", f"topic {number}", f"act {number % 12}"] for number in range(40)]
    colours = colours_for(records)
    assert {len({colours[label] for label in labels}) for labels in records} == {3}


def test_users_text_stays_text(report, bundle, tmp_path):
    said = Utterance(MARKUP, f"{MARKUP} \u202e\x1b {'w' * 500}")
    path = write_calls(tmp_path / "calls.jsonl", [Call((said,), MARKUP)] * 2)
    page = report("analyze", path, "--model", bundle)
    assert texts(page, "h2 bdi") == texts(page, "td.who") == [MARKUP] * 2
    assert texts(page, "td.said")[0] == f"{MARKUP} \\u202e\\x1b {'w' * 500}"


def test_the_evaluation_of_calls(report, bundle, tmp_path, capsys):
    calls = random_calls([3] * 6)
    results = utterly.load(bundle, "onnx").analyze(calls)
    calls = [replace(call, labels=own.labels) for call, own in zip(calls, results, strict=True)]
    calls[2] = replace(calls[2], labels=(*calls[2].labels, MARKUP))
    page = report("eval", write_calls(tmp_path / "calls.jsonl", calls), "--model", bundle, "--json")
    score = json.loads(capsys.readouterr().out)["calls"]
    assert texts(page, ".figures b") == [
        "6",
        f"{score['macro_f1']:.1f}",
        f"{score['micro_f1']:.1f}",
    ]
    assert texts(page, ".scores tbody tr:first-child td") == [MARKUP, "1", "0.0", "0.0", "0.0", ""]
    (wrong,) = page.locator(".matrix .wrong").all()
    assert (wrong.text_content(), wrong.get_attribute("title")) == (
        "1",
        f"{MARKUP} \u2192 no label",
    )
    assert texts(page, ".mistakes td.who") == ["call-2"]
    assert texts(page, ".mistakes .chip.wrong") == [MARKUP]


@pytest.fixture
def tickets(tmp_path):
    rows = [
        {"id": f"t{i}", "text": f"late {MARKUP}", "age": 20 * i, "label": t}
        for i, t in enumerate(TOPICS)
    ]
    (path := tmp_path / "tickets.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return path, random_ticket_bundle(tmp_path / "model").path, rows


def test_the_evaluation_of_tickets_puts_the_surest_mistake_first(report, tickets):
    path, model, rows = tickets
    page = report("eval", path, "--model", model)
    gaps = {}
    for row, result in zip(rows, utterly.load(model, "onnx").route(rows), strict=True):
        if result.topics[0].label != row["label"]:
            true = sum(topic.score for topic in result.topics if topic.label == row["label"])
            gaps[row["id"]] = result.topics[0].score - true
    assert texts(page, ".mistakes td.who") == sorted(gaps, key=gaps.get, reverse=True) != []
    assert sum(map(int, texts(page, ".matrix .wrong"))) == len(gaps)


def test_routed_tickets_link_only_to_the_web(report, tickets, tmp_path):
    path, model, rows = tickets
    links = "".join(f"{t},Web,https://example.com\n{t},Code,javascript:alert(1)\n" for t in TOPICS)
    (tmp_path / "articles.csv").write_text(f"topic,title,url\n{links}")
    page = report("route", path, "--model", model, "--articles", tmp_path / "articles.csv")
    assert len(texts(page, ".chip")) == 3 * len(rows)
    assert set(texts(page, "a[href]")) == {"Web"}


def test_too_many_calls_for_a_page_are_refused(bundle, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(limits, "MOST_RECORDS", 2)
    path = write_calls(tmp_path / "calls.jsonl", random_calls([1] * 3))
    assert main(["analyze", str(path), "--model", str(bundle), "-o", str(tmp_path / "r.html")]) == 1
    assert "a report holds up to 2 calls" in capsys.readouterr().err
