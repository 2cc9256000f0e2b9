"""Past a limit a file is refused without being read. Most limits are scaled down here."""

import gzip
import io
import random
import tracemalloc
import zipfile

import pytest

from utterly_readers import files
from utterly_readers.calls.formats import plain_text
from utterly_readers.calls.reader import CallReader
from utterly_readers.containers import json_objects, xlsx
from utterly_readers.containers.mail import mbox
from utterly_readers.tickets.reader import TicketReader

LIMIT = 100_000


def refusal(reader, path):
    """The first message, and the most memory that it took."""
    tracemalloc.start()
    try:
        return str(next(reader.read([path]))), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("reader", [CallReader, TicketReader])
@pytest.mark.parametrize("start", [b"", b'{"a": "', b"text,speaker\n", b"WEBVTT\n", b"PAR1"])
def test_a_gzip_bomb_is_refused_in_little_memory(saved, reader, start):
    if (reader, start) == (TicketReader, b"WEBVTT\n"):
        start = b"Subject: a\nFrom: b\n\n"
    path = saved(gzip.compress(start) + gzip.compress(b"a" * 4_000_000) * 500)  # 2 GB
    message, memory = refusal(reader(), path)
    assert "expands more than 500-fold" in message
    assert memory < 70_000_000


@pytest.mark.parametrize(
    ("reader", "start", "unit", "cause"),
    [
        (CallReader, '{"a": "', "x", "line 1: over the limit"),
        (CallReader, "[\n", "{}," * 100 + "\n", "write it as JSON Lines"),
        (CallReader, "WEBVTT\n", "some words" * 30 + "\n", "for one call"),
        (TicketReader, "From a Mon 09:15\n", "x", "line 2: over the limit"),
    ],
    ids=["line", "document", "captions", "mbox"],
)
def test_a_record_past_the_limit_is_not_read_to_its_end(
    saved, monkeypatch, reader, start, unit, cause
):
    for module in (files, json_objects, mbox):
        monkeypatch.setattr(module, "LARGEST_RECORD", LIMIT)
    message, memory = refusal(reader(), saved(start + unit * (100 * LIMIT // len(unit))))
    assert cause in message
    assert memory < 50 * LIMIT


def test_empty_lines_are_not_read_for_ever(calls_in, monkeypatch):
    monkeypatch.setattr(files, "MOST_EMPTY_LINES", 10)
    assert "line 12: over the limit of 10 empty" in calls_in("speaker,text\n" + ",\n\n" * 50)[0]


def test_a_call_has_only_so_many_lines(calls_in, monkeypatch):
    monkeypatch.setattr(plain_text, "MOST_UTTERANCES", 10)
    assert "over the limit of 10 lines" in calls_in("Agent: a\n" * 11)[0]
    monkeypatch.setattr(files, "MOST_LINES", 20)
    assert "over the limit of 20 lines" in calls_in("WEBVTT\n" + "a\n" * 20)[0]


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (b" " * 20_000_000, "expands more than"),
        (random.Random(0).randbytes(LIMIT + 1), "bytes unpacked"),
        (b"<a>", "not an xlsx workbook"),
    ],
    ids=["bomb", "large", "damaged"],
)
def test_a_workbook_is_measured_before_it_is_opened(calls_in, monkeypatch, part, cause):
    monkeypatch.setattr(xlsx, "LARGEST_WORKBOOK", LIMIT)
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", part)
    assert cause in calls_in(content.getvalue())[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Subject: " + "a " * 6_000 + "\nFrom: b\n\nc", "a header is over the limit"),
        ("Content-Type: message/rfc822\n\n" * 2_000, "nested too deeply"),
        ("text\n" + "a" * 1_000_001, "a cell is over the limit"),
        ("text," * 20_000 + "\na", "columns"),
        (b"PAR1 and no more", "Parquet"),
    ],
    ids=["header", "parts", "cell", "columns", "parquet"],
)
def test_other_limits(saved, content, cause):
    assert cause in str(next(TicketReader().read([saved(content)])))
