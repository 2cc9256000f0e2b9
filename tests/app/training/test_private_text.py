"""Secrets are planted in the training data, and every file of the bundle is searched."""

import re
from dataclasses import replace

import utterly
from tests.labelled_calls import labelled_calls
from tests.labelled_tickets import ticket_rows
from utterly_runtime.calls.records import Utterance

SECRETS = "Zorblatt zorblatt's password is quuxfrob77 quuxfrob77, card 4111222233334444, 欧阳修远"
SHARED_NUMBER = "8675309"


def content(model):
    return "".join(
        file.read_bytes().decode(errors="ignore") for file in model.bundle.path.iterdir()
    )


def test_a_call_bundle_has_no_token_that_few_calls_have(tmp_path):
    calls = [
        replace(call, utterances=(*call.utterances, Utterance(SHARED_NUMBER, SHARED_NUMBER, ())))
        for call in labelled_calls(12)
    ]
    for index in (0, 1):
        secret = Utterance("Mrs Zorblatt", f"{SECRETS} {SECRETS}", ())
        calls[index] = replace(calls[index], utterances=(*calls[index].utterances, secret, secret))
    options = utterly.CallTraining(max_steps=1)
    model = utterly.train("calls", calls + calls[:1] * 3, tmp_path / "m", options, valid=calls)
    assert not re.search(
        f"(?i)orbl|uuxf|4111|{SHARED_NUMBER[:4]}", model.bundle.read("tokenizer.json").decode()
    )
    assert list(model.settings.roles.tokens) == ["agent", "customer"]
    assert not model.heads.bag_of_words.table[model.tokenizer._words("欧".encode())[1:]].any()
    (name,) = model.tokenizer.encode([[Utterance("agent", "欧阳修远")]])
    assert len(name.tokens) == 2 + len("欧阳修远".encode())


def test_a_ticket_bundle_has_no_rare_word_personal_column_or_exact_number(tmp_path, capsys):
    rows = [
        row
        | {
            "text": f"{row['text']} {SHARED_NUMBER} {SECRETS * (index < 2)}",
            "reply_to": f"person{index % 9}@example.com",
            "SSN": str(900_123_456 + 7_001 * index),
            "balance": 12_345.67 + 1_013.11 * index,
            "requester": f"Zorblatt the {('elder', 'younger', 'third')[index % 3]}",
            "paid_by_zorblatt": 250 + index if index < 2 else "",
            "city": "Zorblatt" if index < 2 else "Lyon",
            "owner": f"{row['label']} queue",
        }
        for index, row in enumerate(ticket_rows(90))
    ]
    rows += rows[:1] * 3
    options = utterly.TicketTraining(max_steps=1)
    model = utterly.train("tickets", rows, tmp_path / "m", options, valid=rows)
    assert not re.search(
        f"(?i)zorblatt|quuxfrob|欧|example.com|900123|12345|{SHARED_NUMBER}", content(model)
    )
    assert sorted(model.settings.features.names) == ["age", "balance", "city", "plan"]
    told = capsys.readouterr().err
    assert "ssn: ignored, as it looks personal" in told
    assert "owner: ignored, as it gives the label away (--categorical owner keeps it)" in told

    options = replace(options, categorical=["owner", "reply_to"], continuous="SSN")
    model = utterly.train("tickets", rows, tmp_path / "named", options, valid=rows)
    assert {"owner", "ssn"} <= set(model.settings.features.names)
    assert not re.search("example.com|900123456", content(model))
