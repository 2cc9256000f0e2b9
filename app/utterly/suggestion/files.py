"""Suggestions as a spreadsheet or as Label Studio's tasks, which the readers take back."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from utterly.batch.sheets import write_csv, write_xlsx
from utterly.output import open_output, staged_output
from utterly.terminal import json_line, note
from utterly_readers.containers import answers
from utterly_runtime.calls.records import Call
from utterly_runtime.redaction.texts import CARDS, redact_texts
from utterly_runtime.tickets.features import named_features
from utterly_runtime.tickets.records import Ticket

SUFFIXES = (".xlsx", ".csv", ".json")

# Excel takes 32,767 units of UTF-16. A cut beside a space would lose it, as cells are trimmed.
_CELL = re.compile(r".{1,16000}(?:\Z|(?<=\S)(?=\S))|.{1,16000}", re.DOTALL)
_ANSWER_COLUMN, _TEXT_COLUMN = 2, 1


@dataclass(frozen=True)
class Suggestion:
    record: Call | Ticket
    guess: tuple[str, ...]  # the model's labels
    score: float | None  # of the least sure of them
    reason: str
    earlier: tuple[str, ...] | None  # the labels that the record came with

    @property
    def id(self) -> str | int | None:
        return self.record.id


class Choices(NamedTuple):
    labels: tuple[str, ...]
    one_each: bool

    @property
    def offered(self) -> tuple[str, ...]:
        return self.labels if self.one_each else (*self.labels, answers.NO_LABEL)


def config_beside(path: Path) -> Path | None:
    """Label Studio's tasks go with a labelling interface."""
    return path.with_suffix(".xml") if path.suffix.lower() == ".json" else None


def write(
    picked: Sequence[Suggestion], choices: Choices, model: str, path: Path, inputs: Sequence[Path]
) -> None:
    rows = list(_rows(picked))
    text = _text_column(picked[0].record)
    if config := config_beside(path):
        tasks = (_task(*pair, text, model) for pair in zip(picked, rows, strict=True))
        with open_output(path, inputs) as file, open_output(config, inputs) as interface:
            print("[", ",\n".join(map(json_line, tasks)), "]", sep="\n", file=file)
            print(_interface(text, choices), file=interface)
        note(f"Wrote {path}, and its labelling interface {config}")
        return
    rows = [_in_cells(row, text) for row in rows]
    header = list(dict.fromkeys(name for row in rows for name in row))
    cells = ([row.get(name) for name in header] for row in rows)
    with staged_output(path, inputs) as staged:
        if path.suffix.lower() == ".xlsx":
            write_xlsx(staged, header, cells, partial(_for_answering, choices, len(rows)))
        else:
            write_csv(staged, header, cells, gzipped=False)
    note(f"Wrote {path}: put your answers in its column {answers.ANSWER!r}")


def _rows(picked: Sequence[Suggestion]) -> Iterator[dict[str, Any]]:
    """Calls that share an id would be read back as one, so each gets an id of its own."""
    seen = Counter[str]()
    has_earlier = any(own.earlier is not None for own in picked)
    for number, own in enumerate(picked, 1):
        id = f"suggestion-{number}" if own.id is None else own.id
        seen[str(id)] += 1
        row = {
            "id": id if seen[str(id)] == 1 else f"{id}#{seen[str(id)]}",
            _text_column(own.record): text_of(own.record),
            answers.ANSWER: None,
            answers.GUESS: "; ".join(own.guess),
            answers.SCORE: None if own.score is None else round(own.score, 3),
            **({answers.EARLIER: "; ".join(own.earlier or ())} if has_earlier else {}),
            answers.REASON: own.reason,
        }
        features = named_features(own.record) if isinstance(own.record, Ticket) else {}
        yield row | {name: _no_cards(value) for name, value in features.items() if name not in row}


def _text_column(record: Call | Ticket) -> str:
    return answers.TEXT if isinstance(record, Ticket) else answers.TRANSCRIPT


def text_of(record: Call | Ticket) -> str:
    """As a person is shown it. A call has a line for each utterance, with its speaker."""
    if isinstance(record, Ticket):
        return redact_texts([""], [record.text], CARDS)[0]
    speakers = [said.speaker for said in record.utterances]
    texts = redact_texts(speakers, [said.text for said in record.utterances], CARDS)
    lines = (f"{who.replace(':', ' ')}: {text}" for who, text in zip(speakers, texts, strict=True))
    return "\n".join(" ".join(line.split()) for line in lines)


def _no_cards(value: Any) -> Any:
    return redact_texts([""], [value], CARDS)[0] if isinstance(value, str) else value


def _in_cells(row: dict[str, Any], text: str) -> dict[str, Any]:
    """A spreadsheet would cut a long text short."""
    first, *rest = _CELL.findall(row[text]) or [""]
    return row | {text: first} | {f"{answers.CONTINUED}{n}": own for n, own in enumerate(rest, 1)}


def _for_answering(choices: Choices, rows: int, book: Any) -> None:
    """A list of the labels, which only warns of another answer, which may be a new label."""
    sheet, listed = book.worksheets()[0], book.add_worksheet("choices")
    for row, label in enumerate(choices.offered):
        listed.write_string(row, 0, label)
    listed.hide()
    rule = {
        "validate": "list",
        "source": f"=choices!$A$1:$A${len(choices.offered)}",
        "error_type": "warning",
        "error_message": "This is not one of the model's labels. Keep it as a new one?",
        "show_error": choices.one_each,
    }
    sheet.data_validation(1, _ANSWER_COLUMN, rows, _ANSWER_COLUMN, rule)
    sheet.set_column(_TEXT_COLUMN, _TEXT_COLUMN, 80)
    for style in book.formats:
        style.set_text_wrap()
        style.set_align("top")


def _task(own: Suggestion, row: dict[str, Any], text: str, model: str) -> dict[str, Any]:
    data = {name: value for name, value in row.items() if name not in ("id", answers.ANSWER)}
    result = {"from_name": answers.ANSWER, "to_name": text, "type": "choices"}
    prediction = {
        "model_version": model,
        "score": own.score or 0.0,
        "result": [result | {"value": {"choices": list(own.guess)}}] if own.guess else [],
    }
    return {"data": {answers.RECORD_ID: row["id"], **data}, "predictions": [prediction]}


def _interface(text: str, choices: Choices) -> str:
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Header", value=f"${answers.REASON}")
    ElementTree.SubElement(view, "Text", name=text, value=f"${text}")
    choice = "single" if choices.one_each else "multiple"
    listed = ElementTree.SubElement(
        view, "Choices", name=answers.ANSWER, toName=text, choice=choice
    )
    for label in choices.offered:
        ElementTree.SubElement(listed, "Choice", value=label)
    ElementTree.indent(view)
    return ElementTree.tostring(view, "unicode")
