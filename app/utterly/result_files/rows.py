"""Results from the rows of a spreadsheet: one for each call, utterance or ticket."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache, partial
from typing import Any

from utterly.result_files.records import StoredResult, StoredUtterance
from utterly_runtime.text.fields import FieldValue

Cells = Sequence[Any]  # text, or from a workbook also numbers and truth values

_OURS = {
    "calls": ("labels", "utterance_labels", "tokens", "id", "utterances", "unfamiliar"),
    "utterances": (
        *("call_labels", "turn", "labels", "speaker", "text"),
        *("call_id", "utterance_id", "start_ms", "end_ms", "call_unfamiliar"),
    ),
    "tickets": (
        *("topic_1", "score_1", "text"),
        *("id", "topic_2", "topic_3", "keywords", "articles", "unfamiliar"),
    ),
}
_NEEDED = 3  # of each form's columns, the first so many tell it
_SCORE = "score_"
_ESCAPED_FORMULA = re.compile("'\\s*[-=+@\uff1d\uff0b\uff0d\uff20]")
# A spreadsheet saves them again in its user's language.
_TRUE = ("true", "1", "wahr", "vrai", "verdadero", "vero", "verdadeiro", "waar", "prawda", "sant")
_FALSE = ("false", "0", "falsch", "faux", "falso", "onwaar", "fałsz", "falskt")
_TRUTH = {"": None} | dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)


class CellError(Exception):
    """Says what is wrong with a row, without quoting it."""


def form_of(header: Cells) -> str | None:
    names = {str(cell).strip().lower() for cell in header}
    return next((form for form, ours in _OURS.items() if names.issuperset(ours[:_NEEDED])), None)


class Rows:
    """Turns the rows under one header into results."""

    def __init__(self, header: Cells, labels: Collection[str], *, transcripts: bool) -> None:
        self.form = form_of(header) or ""
        known = ("1", "2", "3") if self.form == "tickets" else labels
        ours = {"", "model", *_OURS[self.form], *(_SCORE + label for label in known)}
        spellings = {name.casefold(): name for name in ours}
        given = (_text(cell).strip() for cell in header)
        names = [own if own in ours else spellings.get(own.casefold(), own) for own in given]
        self._at = {name: at for at, name in reversed(list(enumerate(names)))}
        if not known or self.form == "utterances":  # after `model`, such a name is the user's own
            ours |= {own for own in names[: self._at.get("model")] if own.startswith(_SCORE)}
        scores = (name for name in names if name in ours and name.startswith(_SCORE))
        self._scores = {name.removeprefix(_SCORE): self._at[name] for name in scores}
        self._fields = {name: at for at, name in enumerate(names) if name not in ours}
        self._labels: Callable[[Any], tuple[str, ...]] = lru_cache(4096)(
            partial(_labels, known={*labels, *self._scores})
        )
        self._transcripts = transcripts
        self._said: list[Cells] = []  # the rows of the call that is being read

    def add(self, row: Cells) -> StoredResult | None:
        """A call of several rows is given once the next one begins."""
        if self.form != "utterances":
            return self._call(row) if self.form == "calls" else self._ticket(row)
        turn = _number(row[self._at["turn"]])
        done = self.end() if turn == 1 else None
        if turn != len(self._said) + 1:
            raise CellError("a call's rows are not all together and in order of their turns")
        self._said.append(row)
        return done

    def end(self) -> StoredResult | None:
        said, self._said, at = self._said, [], self._at
        if not said:
            return None
        result = self._result("calls", said[0], self._labels(said[0][at["call_labels"]]), "call_")
        heard = (self._labels(row[at["labels"]]) for row in said)
        result.utterance_labels = tuple({label: None for own in heard for label in own})
        if self._transcripts:
            result.utterances = list(map(self._utterance, said))
        return result

    def _call(self, row: Cells) -> StoredResult:
        result = self._result("calls", row, self._labels(row[self._at["labels"]]))
        scores = [row[at] for at in self._scores.values()]
        try:
            result.score = max(map(float, scores), default=None)
        except ValueError:
            result.score = max(map(_number, scores))
        result.utterance_labels = self._labels(row[self._at["utterance_labels"]])
        result.tokens = int(_number(row[self._at["tokens"]]))
        return result

    def _ticket(self, row: Cells) -> StoredResult:
        result = self._result("tickets", row, (_text(row[self._at["topic_1"]]),))
        result.score = _number(row[self._at["score_1"]])
        result.text = _text(row[self._at["text"]])
        return result

    def _result(
        self, kind: Any, row: Cells, labels: tuple[str, ...], prefix: str = ""
    ) -> StoredResult:
        id, model = _text(self._cell(row, prefix + "id")), str(self._cell(row, "model"))
        if (truth := str(self._cell(row, prefix + "unfamiliar")).strip().lower()) not in _TRUTH:
            raise CellError("'unfamiliar' is neither true nor false")
        fields = {name: _field(row[at]) for name, at in self._fields.items()}
        return StoredResult(kind, id or None, model or None, labels, None, _TRUTH[truth], fields)

    def _cell(self, row: Cells, name: str) -> Any:
        return row[self._at[name]] if name in self._at else ""

    def _utterance(self, row: Cells) -> StoredUtterance:
        speaker, text = _text(self._cell(row, "speaker")), _text(self._cell(row, "text"))
        return StoredUtterance(speaker, text, self._labels(row[self._at["labels"]]))


def _text(cell: object) -> str:
    text = str(cell)
    return text[1:] if text[:1] == "'" and _ESCAPED_FORMULA.match(text) else text


def _field(cell: Any) -> FieldValue:
    return _text(cell) or None if isinstance(cell, str) else cell


def _number(cell: object) -> float:
    try:
        number = float(str(cell).replace(",", "."))
    except ValueError:
        number = float("nan")
    if not abs(number) < 2**63:
        raise CellError("a score or a count is not a number")
    return number


def _labels(cell: object, known: Collection[str]) -> tuple[str, ...]:
    """A label's own name may hold the separator, so the longest known one is taken first."""
    parts, labels = _text(cell).strip().split("; "), []
    while any(parts):
        count = next((n for n in range(len(parts), 1, -1) if "; ".join(parts[:n]) in known), 1)
        labels.append("; ".join(parts[:count]))
        del parts[:count]
    return tuple(labels)
