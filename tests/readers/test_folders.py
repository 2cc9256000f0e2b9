import csv
import os

import pytest

from utterly_readers.calls.reader import CallReader, read_calls
from utterly_readers.tickets.reader import read_tickets
from utterly_runtime.errors import InputError


def test_a_folder_is_read_by_name_and_says_what_it_passes_over(saved, tmp_path, notes):
    for name in ("b.txt", "a/z.TXT", "c", ".hidden.txt", "out.csv.partial/rows", "x.wav", "y.wav"):
        saved("Agent: hello", name)
    saved("Agent: hello", os.fsdecode(b"d\xe9.txt"))
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    reader = CallReader(note=notes.append)
    assert [call.id for call in reader.records([tmp_path])] == ["a/z", "b", "c", "d?"]
    assert sum(".wav: passed over" in note for note in notes) == 1
    assert reader.bytes_read == 4 * len("Agent: hello")


def test_an_empty_folder_is_an_error(tmp_path):
    with pytest.raises(InputError, match="has no files of a known format"):
        list(read_calls(tmp_path))


def test_every_real_sample_gives_its_listed_count(samples_dir):
    with (samples_dir / "SOURCES.tsv").open() as sources:
        rows = list(csv.DictReader(sources, delimiter="\t"))
    assert len(rows) > 20
    for row in rows:
        path = samples_dir / row["file"]
        if path.suffix == ".eml":
            assert [ticket.text for ticket in read_tickets(path)] == ["Re: Test\nHello"], path
        else:
            actions = 9 if path.parent.name == "abcd" else 0
            found = sum(len(call.utterances) for call in read_calls(path))
            assert found == int(row["utterances"]) - actions, path
