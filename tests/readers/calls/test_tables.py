import datetime
import gzip
import json

import pytest

from tests.readers.tables import CALLS, CLEAN, ROWS, parquet, workbook
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.errors import InputError

OBJECTS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
TYPED = [["a", "agent", "Hello,\nthere", 1.5], [], ["a", "customer", 42, datetime.time(0, 1, 3)]]
SAME = {
    "clean": lambda: CLEAN,
    "excel in europe": lambda: (
        "\ufeffsep=;\r\nCall ID; Speaker ;TEXT;Start (s);\r\n"
        'a;Agent;"Hello,\nthere";1,5;\r\n;;;;\r\na;CUSTOMER;42;1:03;\r\nb;Caller;;2;\r\n'
    ),
    "titles, other names and mixed calls": lambda: (
        "Calls, March\n\n"
        "conversationId\tName\tRole\tMessage\tstartMs\n"
        'a\tT\tend_user\t42\t63000\nb\tT\tuser\t\t2000\na\tD\trep\t"Hello,\nthere"\t1500\n'
    ),
    "json lines": lambda: "\n".join(map(json.dumps, OBJECTS)),
    "a json list": lambda: OBJECTS,
    "xlsx": lambda: workbook(
        About=[["Made in March"]], Calls=[["Calls"], ROWS[0], *TYPED, ROWS[3]]
    ),
    "gzipped xlsx": lambda: gzip.compress(workbook(Calls=ROWS)),
    "parquet": lambda: parquet(OBJECTS),
}


@pytest.mark.parametrize("form", SAME)
def test_a_table_as_saved_gives_the_same_calls(calls_in, form):
    assert calls_in(SAME[form]()) == CALLS


def test_what_is_passed_over_is_said(calls_in, notes):
    calls_in(SAME["xlsx"]())
    assert "only the sheet 'Calls' is read" in notes[0]
    assert "row 2: taken as the header" in notes[1]


def test_parquet_may_hold_whole_calls(calls_in):
    rows = [{"id": 7, "labels": ["x"], "utterances": [{"speaker": "agent", "text": "Hi"}]}]
    assert calls_in(parquet(rows)) == [Call((Utterance("agent", "Hi"),), 7, ("x",))]


def test_flags_name_other_columns_and_an_id_in_two(calls_in):
    columns = {"ids": ("Day", "Nr"), "text": "gesagt", "speaker": "WER", "start": "uhr"}
    found = calls_in("day,nr,wer,gesagt,uhr\nmon,1,agent,Hi,2\ntue,1,agent,Ho,3\n", columns=columns)
    assert [(call.id, call.utterances[0].start_ms) for call in found] == [
        ("mon/1", 2000),
        ("tue/1", 3000),
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("speaker,text\nagent,a\nagent,b\n", [("input", [None, None])]),
        ("id,speaker,text\n1,agent,a\n2,agent,b\n", [("input", ["1", "2"])]),
        (
            "id,speaker,text\n1,agent,a\n1,agent,b\n2,agent,c\n",
            [("1", [None, None]), ("2", [None])],
        ),
        ("call,id,speaker,text\nx,1,agent,a\nx,2,agent,b\n", [("x", ["1", "2"])]),
        ('id,transcript\nx,"Agent: a\nCustomer: b"\ny,c\n', [("x", [None, None]), ("y", [None])]),
    ],
)
def test_what_makes_a_call(calls_in, content, expected):
    assert [(c.id, [u.id for u in c.utterances]) for c in calls_in(content)] == expected


@pytest.mark.parametrize("id", ["1.23457E+15", "1,23457E+15", "2E+12"])
def test_an_id_that_a_spreadsheet_rounded_merges_no_calls(calls_in, id):
    message, call = calls_in(f"call;speaker;text\n{id};agent;a\n2E12;agent;b\n")
    assert "line 2: a spreadsheet has rounded the call's id" in message
    assert call.id == "2E12"


def test_ids_speakers_and_labels_have_one_spelling(calls_in):
    rows = "1.0,Agent.,x,cafe\u0301\n1,Zoe\u0308\u00a0B,y,café\n1,Zoë B,z,\n"
    (call,) = calls_in(f"call,speaker,text,labels\n{rows}")
    said = [(own.speaker, own.labels) for own in call.utterances]
    assert (call.id, said) == ("1", [("agent", ("café",)), ("Zoë B", ("café",)), ("Zoë B", ())])


def test_labels_in_columns(calls_in):
    header = "call_id,speaker,text,labels,call_labels\n"
    (call,) = calls_in(header + "a,agent,x,b; c,\"['d', 'e']\"\na,agent,y,,\n")
    assert (call.labels, [u.labels for u in call.utterances]) == (("d", "e"), [("b", "c"), ()])


def test_a_label_that_never_changes_in_a_call_is_the_calls(calls_in, notes):
    content = "call_id,speaker,text,label\na,agent,x,b\na,agent,y,b\n"
    assert calls_in(content)[0].labels == ("b",)
    assert "so it labels calls" in notes[0]
    (call,) = calls_in(content, columns={"label": "label"})
    assert (call.labels, call.utterances[1].labels) == (None, ("b",))


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("call_id,speaker,said", "--text-column"),
        ("message,speaker,content", "both 'content' and 'message'"),
        ("chat_id,session_id,text", "choose with --id-column"),
    ],
)
def test_an_ambiguous_header_is_reported_once(calls_in, header, cause):
    (error,) = calls_in(f"{header}\na,b,c\nd,e,f\n", "calls.csv")
    assert cause in error


@pytest.mark.parametrize(
    "table",
    [
        "id,labels\na,x; y\nz,x\n",
        "Call ID;Topic\na;x\na;y\nz;x\n",
        "id,x,y,w\na,1,TRUE,0\nz,1,,\n",
        '{"id": "a", "labels": ["x", "y"]}\n{"id": "z", "labels": []}',
    ],
)
def test_labels_from_a_table_of_their_own(calls_in, saved, notes, table):
    found = calls_in(CLEAN, labels=saved(table, "labels"))
    assert [call.labels for call in found] == [("x", "y"), None]
    assert [note.split()[0] + note[-3:] for note in notes] == ["Calls: 1", "Ids: 1"]


def test_a_column_named_for_a_table_of_labels_must_be_in_it(calls_in, saved):
    labels = saved("id,topic,outcome\na,x,y\n", "labels")
    assert calls_in(CLEAN, labels=labels, columns={"call_label": "Outcome"})[0].labels == ("y",)
    with pytest.raises(InputError, match="no column 'outcom': check --call-label-column"):
        calls_in(CLEAN, labels=labels, columns={"call_label": "outcom"})


def test_a_table_of_labels_may_name_files_and_utterances(calls_in, saved):
    labels = saved("file,utterance,label\nmon.txt,,x\nmon.txt,2,y\n", "labels")
    (call,) = calls_in("Agent: a\nCustomer: b", "mon.txt", labels=labels)
    assert (call.labels, [u.labels for u in call.utterances]) == (("x",), [(), ("y",)])
    assert "no such utterance" in calls_in("Agent: a", "mon.txt", labels=labels)[0]


@pytest.mark.parametrize(
    "roles",
    ["spk_0=agent,spk_1=customer", "0=AGENT, Speaker 1 = caller,", "SPK_0=agent,*=customer"],
)
def test_roles_map_the_other_speakers(turns_in, notes, roles):
    turns = turns_in("spk_0: a\nSPEAKER_01: b\nSystem: c", roles=roles)
    assert ([turn[0] for turn in turns], notes) == (["agent", "customer", "system"], [])


def test_with_no_map_the_assumption_is_said_once(calls_in, notes):
    calls_in("call,speaker,text\na,spk_0,x\na,spk_1,y\nb,spk_2,z\n")
    (note,) = notes
    assert note.endswith(
        "neither agent nor customer: give roles as in --roles spk_0=agent,spk_1=customer"
    )


@pytest.mark.parametrize("roles", ["", "agent", "a=agent,b", "a=", "a=b=c"])
def test_a_bad_map_is_refused(calls_in, roles):
    with pytest.raises(InputError, match="NAME=ROLE"):
        calls_in(CLEAN, roles=roles)
