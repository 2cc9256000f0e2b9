"""Results from JSON Lines. Most of a call's line is its utterances' scores, which are skipped."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import partial

import msgspec

from utterly.result_files.records import NOT_RESULTS, StoredResult, StoredUtterance
from utterly_readers.files import Source
from utterly_readers.limits import LARGEST_RECORD
from utterly_runtime.text.fields import FieldValue


class _Topic(msgspec.Struct, gc=False):
    label: str
    score: float


class _Line(msgspec.Struct, gc=False):
    id: str | int | None = None
    model: str | None = None
    unfamiliar: bool | None = None
    fields: dict[str, FieldValue] = {}
    tokens: int | None = None
    labels: tuple[str, ...] = ()
    scores: dict[str, float] | None = None
    utterances: tuple[StoredUtterance, ...] = ()
    text: str | None = None
    topics: tuple[_Topic, ...] = ()


def _lines(source: Source) -> Iterator[str | bytes]:
    """UTF-8 is left to the JSON decoder: lines of text take longer to cut than to parse."""
    if source.encoding != "utf-8":
        return source.lines()
    lines = iter(partial(source.stream.readline, LARGEST_RECORD), b"")
    return (line.removeprefix(BOM_UTF8) for line in lines)


def json_results(source: Source, *, transcripts: bool) -> Iterator[StoredResult]:
    decode = msgspec.json.Decoder(_Line, strict=False).decode
    for number, text in enumerate(_lines(source), 1):
        if not text or text.isspace():
            continue
        try:
            line = decode(text)
        except msgspec.ValidationError:
            raise source.error(NOT_RESULTS, number) from None
        except (msgspec.DecodeError, RecursionError):
            raise source.error(
                "not one whole JSON object: is the file cut short?", number
            ) from None
        id = None if line.id is None else str(line.id)
        if line.topics:
            first, score = line.topics[0].label, line.topics[0].score
            yield StoredResult(
                "tickets", id, line.model, (first,), score, line.unfamiliar, line.fields, line.text
            )
        elif (said := line.utterances) and line.scores is not None:
            yield StoredResult(
                "calls",
                id,
                line.model,
                line.labels,
                max(line.scores.values(), default=None),
                line.unfamiliar,
                line.fields,
                None,
                said if transcripts else (),
                tuple({label: None for own in said for label in own.labels}),
                line.tokens,
            )
        else:
            raise source.error(NOT_RESULTS, number)
