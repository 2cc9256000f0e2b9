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
# Jira's and ServiceNow's names for the subject, each with those for the id.
_HELP_DESKS = {
    "summary": ("issuekey", "key", "issueid"),
    "shortdescription": ("number", "sysid"),
    "incshortdescription": ("incnumber",),
}
_RARER_BODIES = ("incdescription", "descriptiontext", "messagebody", "messagetext")
_HTML_BODIES = ("htmlbody",)
_LABELS = ("label", "topic", "category", "class", "intent", "labelresponses")
IDS = ("id", "ticketid", "ticketnumber", "casenumber", "caseid", "messageid")

_MOST_REMEMBERED = 64


class Chosen(NamedTuple):
    text: tuple[str, ...]
    html: str | None  # stands in for an empty body
    label: str | None
    ids: tuple[str, ...]
    other_ids: tuple[str, ...]  # which are no features
    is_a_guess: bool  # the text's columns are known only by their usual names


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
    label_is_elsewhere: bool = False  # it may be in another table, and so may its column
    needs_text: bool = True
    is_mapped: bool = False  # the user's mapping says where the text is
    trained: TrainedColumns = field(default_factory=TrainedColumns)
    ids: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()  # which reach the results even if they look personal
    _chosen: dict[tuple[str, ...], Chosen] = field(default_factory=dict, init=False, compare=False)

    @property
    def known(self) -> set[str]:
        """The bare names that a header can be told by."""
        names = [*_BODIES, *_HTML_BODIES, *_SUBJECTS, *_LABELS, *IDS, *_HELP_DESKS, "issuekey"]
        names += [*self.text, *self.ids, self.label or ""]
        names += [*self.trained.text, *self.trained.features, self.trained.label or ""]
        return {bare_name(name) for name in names if name}

    @property
    def named(self) -> list[str]:
        label = self.label or (self.trained.label if self.labelled else None)
        return [*(self.text or self.trained.text), *self.ids, *filter(None, [label])]

    def choose(self, names: tuple[str, ...]) -> Chosen:
        if names not in self._chosen:
            if len(self._chosen) == _MOST_REMEMBERED:
                self._chosen.clear()
            ids = [named_column(name, names, "--id-column") for name in self.ids]
            html = next(iter(usual_columns(_HTML_BODIES, names)), None)
            desk_ids = usual_columns(_HELP_DESKS.get(bare_name(_subject(names) or ""), ()), names)
            text, is_named = self._text(names, html)
            self._chosen[names] = Chosen(
                text,
                None if self.text else html,
                self._label(names),
                tuple(ids or (usual_columns(IDS, names) or desk_ids)[:1]),
                tuple(desk_ids),
                self.needs_text and not (is_named or self.is_mapped),
            )
        return self._chosen[names]

    def _text(self, names: tuple[str, ...], html: str | None) -> tuple[tuple[str, ...], bool]:
        """The columns, and whether a flag or the model named them."""
        if self.text:
            return tuple(named_column(name, names, "--text-column") for name in self.text), True
        trained = usual_columns([bare_name(name) for name in self.trained.text], names)
        if trained and len(trained) == len(self.trained.text):
            return tuple(trained), True
        body = usual_column(_BODIES, names, "--text-column")
        body = body or next(iter(usual_columns(_RARER_BODIES, names)), None)
        found = tuple(filter(None, (_subject(names), body)))
        if self.needs_text and not (found or html):
            raise InputError("there is no column 'text': name the text's with --text-column")
        return found, False

    def _label(self, names: tuple[str, ...]) -> str | None:
        if not self.labelled:  # then a column such as 'category' may well be a feature
            return "label" if "label" in names and "label" not in self.trained.features else None
        is_here = usual_columns([bare_name(self.label or "")], names) or not self.label_is_elsewhere
        if self.label and is_here:
            return named_column(self.label, names, "--label-column")
        if self.trained.label in names:
            return self.trained.label
        others = [name for name in names if name.lower() not in self.trained.features]
        found = None if self.label else usual_column(_LABELS, others, "--label-column")
        if not found and self.needs_label and not self.label_is_elsewhere:
            raise InputError("there is no column 'label': name the topic's with --label-column")
        return found


def _subject(names: tuple[str, ...]) -> str | None:
    """Beside a body of another name than a help desk gives it, a summary is no subject."""
    if subject := usual_column(_SUBJECTS, names, "--text-column"):
        return subject
    is_a_desk = set(map(bare_name, usual_columns(_BODIES, names))) <= {"description"}
    found = usual_columns(tuple(_HELP_DESKS), names)
    return next((name for name in found if is_a_desk or name != "summary"), None)


def is_subject(column: str) -> bool:
    return bare_name(column.rpartition(".")[2]) in (*_SUBJECTS, *_HELP_DESKS)
