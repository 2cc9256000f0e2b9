"""Which of a record's fields are its text, its label, its id and its features."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from utterly_readers.containers.table import bare_name, named_column, usual_column, usual_columns
from utterly_runtime.errors import InputError

# The first of each is ours, and wins over the rest.
_BODIES = (
    *("text", "body", "description", "message", "content", "question", "query", "textbody"),
    *("tickettext", "ticketdescription", "emailbody"),
)
_SUBJECTS = ("subject", "title", "ticketsubject")
_HTML_BODIES = ("htmlbody",)
_LABELS = ("label", "topic", "category", "class", "intent")
IDS = ("id", "ticketid", "ticketnumber", "casenumber", "caseid", "messageid")

_MOST_REMEMBERED = 64


class Chosen(NamedTuple):
    text: tuple[str, ...]
    html: str | None  # stands in for an empty body
    label: str | None
    ids: tuple[str, ...]


class TrainedColumns(NamedTuple):
    """The columns that a model was trained on."""

    text: Sequence[str] = ()
    label: str | None = None
    features: Sequence[str] = ()


@dataclass(frozen=True)
class Columns:
    """What is named here must be there. What is not is looked for, first as in `trained`."""

    text: tuple[str, ...] = ()
    label: str | None = None
    labelled: bool = False  # a label is looked for, by any usual name
    needs_label: bool = True  # where `labelled`
    needs_text: bool = True
    trained: TrainedColumns = field(default_factory=TrainedColumns)
    ids: tuple[str, ...] = ()
    _chosen: dict[tuple[str, ...], Chosen] = field(default_factory=dict, init=False, compare=False)

    @property
    def known(self) -> set[str]:
        """The bare names that a header can be told by."""
        names = [*_BODIES, *_HTML_BODIES, *_SUBJECTS, *_LABELS, *IDS]
        names += [*self.text, *self.ids, self.label or ""]
        names += [*self.trained.text, *self.trained.features, self.trained.label or ""]
        return {bare_name(name) for name in names if name}

    @property
    def named_label(self) -> str | None:
        return self.label or (self.trained.label if self.labelled else None)

    def choose(self, names: tuple[str, ...]) -> Chosen:
        if names not in self._chosen:
            if len(self._chosen) == _MOST_REMEMBERED:
                self._chosen.clear()
            ids = [named_column(name, names, "--id-column") for name in self.ids]
            html = next(iter(usual_columns(_HTML_BODIES, names)), None)
            self._chosen[names] = Chosen(
                self._text(names, html),
                None if self.text else html,
                self._label(names),
                tuple(ids or usual_columns(IDS, names)[:1]),
            )
        return self._chosen[names]

    def _text(self, names: tuple[str, ...], html: str | None) -> tuple[str, ...]:
        if self.text:
            return tuple(named_column(name, names, "--text-column") for name in self.text)
        trained = tuple(self.trained.text)
        if trained and all(name in names for name in trained):
            return trained
        parts = (usual_column(usual, names, "--text-column") for usual in (_SUBJECTS, _BODIES))
        found = tuple(part for part in parts if part)
        if self.needs_text and not (found or html):
            raise InputError("there is no column 'text': name the text's with --text-column")
        return found

    def _label(self, names: tuple[str, ...]) -> str | None:
        if not self.labelled:  # then a column such as 'category' may well be a feature
            return "label" if "label" in names and "label" not in self.trained.features else None
        if self.label and (self.needs_label or usual_columns([bare_name(self.label)], names)):
            return named_column(self.label, names, "--label-column")
        if self.trained.label in names:
            return self.trained.label
        found = None if self.label else usual_column(_LABELS, names, "--label-column")
        if not found and self.needs_label:
            raise InputError("there is no column 'label': name the topic's with --label-column")
        return found


def is_subject(column: str) -> bool:
    return bare_name(column) in _SUBJECTS
