import json

import pytest

from utterly_readers.calls.columns import CallColumns
from utterly_readers.calls.reader import CallOptions, CallReader
from utterly_runtime.errors import InputError


@pytest.fixture
def saved(tmp_path):
    """Writes bytes, text, or anything else as JSON."""

    def save(content, name="input"):
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=1)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def notes():
    return []


@pytest.fixture
def calls_in(saved, notes):
    """Each call of a file, or the message that stands in its place."""

    def read(content, name="input", *, columns=None, **options):
        reader = CallReader(
            CallOptions(columns=CallColumns(**columns or {}), **options), notes.append
        )
        found = list(reader.read([saved(content, name)]))
        reader.finish()
        return [str(own) if isinstance(own, InputError) else own.record for own in found]

    return read


@pytest.fixture
def turns_in(calls_in):
    """The speaker, text and start of each utterance of a file's one call."""

    def read(*args, **options):
        (call,) = calls_in(*args, **options)
        assert not isinstance(call, str), call
        return [(said.speaker, said.text, said.start_ms) for said in call.utterances]

    return read
