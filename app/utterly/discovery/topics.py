"""Finds what people contact you about, with no labels."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

from utterly.batch.sheets import write_csv, write_xlsx
from utterly.discovery.inputs import Inputs, Model, Record, results_for
from utterly.discovery.teacher import TeacherOptions, checked_options, open_teacher
from utterly.loading import AnyPath
from utterly.options import check_at_least
from utterly.output import staged_output
from utterly.reading import Data, ReadOptions
from utterly.terminal import json_line, note
from utterly_runtime.bundle import Kind
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.errors import InputError
from utterly_runtime.redaction.texts import EVERY_KIND, mask_of, redact_texts
from utterly_runtime.text.masking import Span

MOST_TOPICS = 1_000

_FEWEST_RECORDS = 10
_MASK = re.compile("|".join(re.escape(mask_of(Span(0, 0, kind))) for kind in EVERY_KIND))
_HEADER = ("label", "description", "share", "records", "phrases", "examples")


@dataclass(frozen=True)
class FoundTopic:
    label: str
    description: str
    share: float  # of the records that were looked at, from 0 to 1
    records: int
    phrases: tuple[str, ...]
    examples: tuple[str, ...]


class Assignment(NamedTuple):
    id: str | int | None
    topic: str | None  # None: the record has only small talk


@dataclass(frozen=True)
class Discovery:
    topics: tuple[FoundTopic, ...]  # the commonest first
    records: tuple[Assignment, ...]  # those that were looked at, in order

    @property
    def descriptions(self) -> dict[str, str]:
        """As the training option `describe` takes them."""
        return {topic.label: topic.description for topic in self.topics}


def discover(
    data: Data,
    output: AnyPath | None = None,
    *,
    topics: int | None = None,
    model: Model | None = None,
    kind: Kind | None = None,
    options: TeacherOptions | None = None,
    overwrite: bool = False,
    reading: ReadOptions | None = None,
) -> Discovery:
    """Groups calls or tickets by their reason for contact, into `topics` or as many as they show.

    Given a `model`, it looks only at the records that the model finds unfamiliar. `output` is a
    .csv or .xlsx table of the topics, which training takes as descriptions, or .jsonl for each
    record's topic.
    """
    check_at_least(1, topics=topics)
    if topics and topics > MOST_TOPICS:
        raise InputError(f"--topics can be at most {MOST_TOPICS:,}")
    options = checked_options(options)
    inputs = Inputs.of(data, model, kind, reading)
    if output is not None:
        inputs.check_output(Path(output), (".csv", ".xlsx", ".jsonl"), overwrite=overwrite)
    records = inputs.read(labelled=False)
    if model:
        records = _unfamiliar(model, records, inputs.kind)
    if len(records) >= _FEWEST_RECORDS:
        found = _find(records, topics, options)
        if not (found.topics or model):
            raise InputError(
                f"the {inputs.kind} have only small talk, so there are no topics: see with "
                "`utterly check` that the customers' words are read"
            )
    elif model:
        note(f"Nothing is new: it takes {_FEWEST_RECORDS} unfamiliar {inputs.kind} to find a topic")
        found = Discovery((), tuple(Assignment(record.id, None) for record in records))
    else:
        raise InputError(
            f"there are too few {inputs.kind} to find topics in: give at least {_FEWEST_RECORDS}, "
            "and best some hundreds"
        )
    if output is not None:
        _write(found, Path(output), inputs.data.paths)
    return found


def _unfamiliar(model: Model, records: Sequence[Record], kind: Kind) -> list[Record]:
    marks = [result.unfamiliar for result in results_for(model, records)]
    if None in marks:
        raise InputError(
            f"{model.bundle.path} cannot tell unfamiliar {kind}: train it again, or drop --model"
        )
    note(f"Unfamiliar to the model: {sum(map(bool, marks)):,} of {len(records):,} {kind}")
    return list(compress(records, marks))


def _find(records: Sequence[Record], wanted: int | None, options: TeacherOptions) -> Discovery:
    from utterly_models.discovery.finding import find_topics

    calls = list(map(_masked, records))
    wordings, numbers = find_topics(calls, open_teacher(options, calls), wanted, options.seed)
    counts = Counter(numbers)
    if counts[None]:
        note(f"Records with only small talk, which have no topic: {counts[None]:,}")
    topics = tuple(
        FoundTopic(name, description, counts[at] / len(records), counts[at], phrases, examples)
        for at, (name, description, phrases, examples) in enumerate(wordings)
    )
    names = (None if at is None else topics[at].label for at in numbers)
    return Discovery(topics, tuple(map(Assignment, (own.id for own in records), names)))


def _masked(record: Record) -> Call:
    """Topics quote what was said, and are passed around. A mask's own words would be a topic."""
    said = record.utterances if isinstance(record, Call) else [Utterance("", record.text)]
    speakers = [own.speaker for own in said]
    texts = redact_texts(speakers, [own.text for own in said])
    return Call(tuple(map(Utterance, speakers, (_MASK.sub("\u2026", text) for text in texts))))


def assignment_lines(found: Discovery) -> str:
    return "".join(f"{json_line(own._asdict())}\n" for own in found.records)


def _write(found: Discovery, path: Path, inputs: Sequence[Path]) -> None:
    with staged_output(path, inputs) as staged:
        if path.suffix.lower() == ".jsonl":
            staged.write_text(assignment_lines(found), "utf-8")
        elif path.suffix.lower() == ".xlsx":
            write_xlsx(staged, _HEADER, map(_row, found.topics))
        else:
            write_csv(staged, _HEADER, map(_row, found.topics), gzipped=False)
    note(f"Wrote {path}")


def _row(topic: FoundTopic) -> list[Any]:
    phrases, examples = "; ".join(topic.phrases), " | ".join(topic.examples)
    return [topic.label, topic.description, round(topic.share, 4), topic.records, phrases, examples]
