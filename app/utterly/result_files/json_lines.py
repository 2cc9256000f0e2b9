"""Results from JSON Lines. Most of a call's line is its utterances' scores, which are cut out."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import partial

import msgspec

from utterly.result_files.records import NOT_RESULTS, StoredResult, StoredUtterance, Wanted
from utterly_readers.files import Source
from utterly_readers.limits import LARGEST_RECORD
from utterly_runtime.text.fields import FieldValue

_UTTERANCES, _SCORES = b'"utterances":[', b',"scores":{'


class _Topic(msgspec.Struct, gc=False):
    label: str
    score: float


class _Line(msgspec.Struct, gc=False):
    """What is `Raw` is parsed only if it is wanted."""

    id: str | int | None = None
    model: str | None = None
    unfamiliar: bool | None = None
    fields: dict[str, FieldValue] | None = None
    tokens: int | None = None
    labels: tuple[str, ...] = ()
    scores: msgspec.Raw = msgspec.Raw()
    utterances: msgspec.Raw = msgspec.Raw()
    text: str | None = None
    topics: tuple[_Topic, ...] = ()


_line = msgspec.json.Decoder(_Line, strict=False).decode
_scores = msgspec.json.Decoder(dict[str, float], strict=False).decode
_utterances = msgspec.json.Decoder(list[StoredUtterance]).decode


def json_results(source: Source, wanted: Wanted) -> Iterator[StoredResult]:
    for number, text in enumerate(_lines(source), 1):
        if not text or text.isspace():
            continue
        try:
            yield _result(_parsed(text), wanted)
        except msgspec.ValidationError:
            raise source.error(NOT_RESULTS, number) from None
        except (msgspec.DecodeError, RecursionError):
            raise source.error(
                "not one whole JSON object: is the file cut short?", number
            ) from None


def _lines(source: Source) -> Iterator[bytes]:
    """UTF-8 is left to the JSON decoder: lines of text take longer to cut than to parse."""
    if source.encoding != "utf-8":
        return map(str.encode, source.lines())
    lines = iter(partial(source.stream.readline, LARGEST_RECORD), b"")
    return (line.removeprefix(BOM_UTF8) for line in lines)


def _parsed(text: bytes) -> _Line:
    try:
        return _line(_without_utterance_scores(text))
    except msgspec.DecodeError:  # a label with a brace in its name, or a faulty line
        return _line(text)


def _without_utterance_scores(text: bytes) -> bytes:
    """No string can hold the keys that are looked for, as its quotation marks are escaped."""
    end = text.find(_UTTERANCES)
    if not 0 <= text.find(_SCORES) < end:  # the call's own must come first
        return text
    kept, done, find = [], 0, text.find
    while (start := find(_SCORES, end)) > 0 and (end := find(b"}", start) + 1):
        kept.append(text[done:start])
        done = end
    kept.append(text[done:])
    return b"".join(kept)


def _result(line: _Line, wanted: Wanted) -> StoredResult:
    id, fields = None if line.id is None else str(line.id), line.fields or {}
    if line.topics:
        first, score = line.topics[0].label, line.topics[0].score
        return StoredResult(
            "tickets", id, line.model, (first,), score, line.unfamiliar, fields, line.text
        )
    if not (line.scores and line.utterances):
        raise msgspec.ValidationError
    result = StoredResult("calls", id, line.model, line.labels, None, line.unfamiliar, fields)
    result.utterances, result.tokens = line.utterances, line.tokens
    if wanted.score:
        result.score = max(_scores(line.scores).values(), default=None)
    if wanted.utterance_labels:
        heard = {label: None for own in _utterances(line.utterances) for label in own.labels}
        result.utterance_labels = tuple(heard)
    return result
