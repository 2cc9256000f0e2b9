import json

import pytest

import utterly
from tests.result_files import rows_of
from utterly.cli import main

TEXTS = [
    "It is 4012 8888",
    "Go on",
    "8888 1881 and I lost my debit card, so money was stolen from my bank. Ring 415 555 0132",
]
CALL = {
    "id": "a",
    "labels": ["weather"],
    "queue": "fraud",
    "caller": "Ann Lee",
    "utterances": [
        {"speaker": speaker, "text": text}
        for speaker, text in zip(["customer", "+1 415 555 0199", "customer"], TEXTS, strict=True)
    ],
}


@pytest.fixture(scope="module")
def model():
    return utterly.load(engine="onnx")


@pytest.fixture
def source(tmp_path):
    (path := tmp_path / "in.json").write_text(json.dumps(CALL))
    return path


def test_labels_come_before_the_masks_and_evidence_moves_with_the_text(model):
    def words(result):
        spans = result.evidence.call["bank"]
        return [result.utterances[s.utterance].text[s.start : s.end] for s in spans]

    (before,) = model.explain([CALL])
    (after,) = utterly.redact([before])
    assert [own.text for own in after.utterances][:2] == ["It is [card number]", "Go on"]
    assert after.scores == before.scores
    assert after.fields == {"queue": "fraud", "caller": "[withheld]"}
    assert words(after) == [word for word in words(before) if word.isalpha()] != []


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".xlsx", ".parquet", ".txt", ".html"])
def test_no_form_holds_what_was_redacted(model, source, suffix):
    output = source.with_name(f"out{suffix}")
    rows = "utterances" if suffix in (".csv", ".xlsx") else None
    utterly.analyze_files(model, source, output, rows=rows, redact=True)
    content = output.read_text() if suffix in (".txt", ".html") else str(rows_of(output))
    assert "[phone number]" in content
    assert model.bundle.id in content
    assert not any(secret in content for secret in ("4012 8888", "8888 1881", " 555 ", "Ann Lee"))


def test_a_number_is_found_in_a_script_without_spaces(model):
    said = [{"speaker": "customer", "text": "卡号是4111111111111111谢谢"}]
    (result,) = utterly.redact(model.analyze([{"utterances": said, "note": "电话13812345678"}]))
    assert result.utterances[0].text == "卡号是[card number]谢谢"
    assert result.fields == {"note": "[withheld]"}


def test_no_field_escapes_by_its_name_or_by_being_a_tickets(model):
    call = {"utterances": CALL["utterances"], "people": {"ann@example.com": 1, "360012345678": 2}}
    fields = {"reply": "ann at gmail dot com", "then": "oh seven seven double oh 900123"}
    ticket = utterly.TicketResult(None, "late", (), (), fields=fields | {"tier": "one"})
    assert [own.fields for own in utterly.redact([*model.analyze([call]), ticket])] == [
        {"[withheld]": "[withheld]", "people.360012345678": 2},
        {"reply": "[withheld]", "then": "[withheld]", "tier": "one"},
    ]


def test_a_replay_masks_a_numbers_first_digits_too(source, capsys):
    assert main(["replay", str(source), "--engine", "onnx", "--redact"]) == 0
    assert "It is [card number]" in capsys.readouterr().out


def test_every_report_masks_cards_unasked(model, source, tmp_path):
    router = utterly.load(engine="onnx", kind="tickets")
    ticket = {"text": "I paid with 4012 8888 88 88 1881", "label": "none of them"}
    (tickets := tmp_path / "tickets.json").write_text(json.dumps(ticket))
    pages = [tmp_path / f"{number}.html" for number in range(4)]
    utterly.analyze_files(model, source, pages[0])
    utterly.evaluate(model, source, report=pages[1])
    utterly.route_files(router, tickets, pages[2])
    utterly.evaluate(router, tickets, report=pages[3])
    for page, own in zip(pages, (model, model, router, router), strict=True):
        assert "[card number]" in page.read_text()
        assert "4012 8888" not in page.read_text()
        assert own.bundle.id in page.read_text()


def test_names_are_masked_where_an_ner_model_finds_them(model, tmp_path):
    import torch
    from transformers import BertConfig, BertForTokenClassification, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "ann", "lee"]
    BertTokenizer({word: id for id, word in enumerate(words)}).save_pretrained(tmp_path)
    labels = {0: "O", 1: "I-PER"}
    sizes = {"hidden_size": 2, "num_hidden_layers": 0, "num_attention_heads": 1}
    ner = BertForTokenClassification(BertConfig(vocab_size=len(words), id2label=labels, **sizes))
    with torch.no_grad():  # each of the last two words is a person
        ner.bert.embeddings.word_embeddings.weight[:] = torch.eye(2)[[0] * 5 + [1] * 2] * 100
        ner.classifier.weight[:] = torch.eye(2)
    ner.save_pretrained(tmp_path)
    start = "so " * 600  # more than the model reads at once
    said = [
        {"speaker": "Ann Lee", "text": f"{start}I am Ann Lee."},
        {"speaker": "agent", "text": ""},
    ]
    (result,) = utterly.redact(model.analyze([{"utterances": said}]), names=tmp_path)
    assert [(own.speaker, own.text) for own in result.utterances] == [
        ("spk_0", f"{start}I am [name]."),
        ("agent", ""),
    ]
