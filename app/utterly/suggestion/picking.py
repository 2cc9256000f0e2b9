"""Picks the records that are most worth a person's time."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from utterly.discovery.inputs import Inputs, Model, Record, results_for
from utterly.discovery.teacher import TeacherOptions, checked_options, open_teacher
from utterly.options import check_at_least
from utterly.reading import Data, Files, ReadOptions, paths_in
from utterly.suggestion.files import SUFFIXES, Choices, Suggestion, config_beside, text_of, write
from utterly.terminal import note
from utterly_models.calls.labels import Task
from utterly_runtime.calls.model import CallModel
from utterly_runtime.calls.records import Call, CallResult, Utterance
from utterly_runtime.errors import InputError
from utterly_runtime.text.cleaning import clean
from utterly_runtime.tickets.records import TicketResult

if TYPE_CHECKING:
    from utterly_models.teachers.cache import Embeddings

_LIKELY_WRONG = 0.5  # the doubt from which a label is checked before any record is labelled anew
_UNSURE = 0.1  # the doubt above which a record is unsure, and the least of an unfamiliar one


class _Scored(NamedTuple):
    record: Record
    text: str  # as the teacher reads it in training
    words: str  # the same for a record and for its answered copy, whose cards are masked
    labels: tuple[str, ...] | None  # a person's
    guess: tuple[str, ...]
    scores: Mapping[str, float]
    unfamiliar: bool

    def suggested(self, reason: str) -> Suggestion:
        score = min(map(self.scores.__getitem__, self.guess), default=None)
        return Suggestion(self.record, self.guess, score, reason, self.labels)


def suggest(
    model: Model,
    data: Data,
    output: Files | None = None,
    *,
    count: int = 200,
    options: TeacherOptions | None = None,
    overwrite: bool = False,
    reading: ReadOptions | None = None,
) -> list[Suggestion]:
    """Up to `count` records, the best first: likely wrong labels, then unsure and varied records.

    Each `output` is a spreadsheet (.xlsx or .csv) or Label Studio's tasks (.json). Once a person
    has answered, training takes it as labelled data.
    """
    check_at_least(1, count=count)
    options = checked_options(options)
    task = _task_of(model)
    inputs = Inputs.of(data, model, None, reading)
    outputs = [] if output is None else paths_in(output)
    for path in outputs:
        inputs.check_output(path, SUFFIXES, overwrite=overwrite)
        if config := config_beside(path):
            inputs.check_output(config, [config.suffix], overwrite=overwrite)
    if not (records := inputs.read(labelled=True)):
        raise InputError(f"there are no {inputs.kind} to choose from")
    scored = list(map(_scored, records, results_for(model, records)))
    embeddings = open_teacher(options, [Call((Utterance("", own.text),)) for own in scored])
    picked = _pick(scored, task, count, embeddings, options.seed)
    given = (name for own in scored for name in own.labels or ())
    choices = Choices(tuple(dict.fromkeys([*task.names, *given])), task.multi_class)
    for path in outputs:
        write(picked, choices, model.bundle.id, path, inputs.data.paths)
    if len(picked) < count:
        note(f"There are only {len(picked):,} distinct {inputs.kind} to suggest")
    return picked


def _task_of(model: Model) -> Task:
    if not isinstance(model, Model):
        raise InputError("suggest takes a model first: open the bundle with utterly.load")
    if not isinstance(model, CallModel):
        return Task(model.settings.topics, multi_class=True)
    if (labels := model.settings.call_labels) is None:
        raise InputError(
            f"{model.bundle.path} labels only utterances, and suggestions are of whole calls: "
            "give a model that labels calls"
        )
    return Task(labels.names, labels.multi_class)


def _scored(record: Record, result: CallResult | TicketResult) -> _Scored:
    words, unfamiliar = " ".join(text_of(record).split()), bool(result.unfamiliar)
    if isinstance(record, Call):
        assert isinstance(result, CallResult)
        text = "\n".join(said.text for said in record.utterances)
        return _Scored(record, text, words, record.labels, result.labels, result.scores, unfamiliar)
    assert isinstance(result, TicketResult)
    scores = {topic.label: topic.score for topic in result.topics}
    labels = (record.label,) if record.label else None
    guess = (result.topics[0].label,)
    return _Scored(record, clean(record.text), words, labels, guess, scores, unfamiliar)


def _pick(
    scored: Sequence[_Scored], task: Task, count: int, embeddings: "Embeddings", seed: int
) -> list[Suggestion]:
    """Labels to check get up to half of the places, and any that the other records leave."""
    from utterly_models.suggestion.coverage import pick_unsure
    from utterly_models.suggestion.label_errors import Labelled, rank_labels

    labelled = _distinct(own for own in scored if own.labels is not None)
    answered = {own.words for own in labelled}
    others = _distinct(own for own in scored if own.words not in answered)
    examples = [Labelled(own.text, own.labels or (), own.scores) for own in labelled]
    suspects = rank_labels(examples, task, embeddings, seed)
    urgent = min(sum(own.doubt > _LIKELY_WRONG for own in suspects), count // 2)
    suspects = suspects[: max(urgent, count - len(others))]
    doubts = [_doubt(own, task) for own in others]
    texts, known = [own.text for own in others], [own.text for own in labelled]
    unsure = pick_unsure(
        texts, np.array(doubts, np.float32), known, count - len(suspects), embeddings, seed
    )
    return [
        *(labelled[at].suggested(_to_check(doubt, likelier)) for at, doubt, likelier in suspects),
        *(others[at].suggested(_to_label(others[at], doubts[at])) for at in unsure),
    ]


def _distinct(scored: Iterable[_Scored]) -> list[_Scored]:
    found: dict[object, _Scored] = {}
    for own in scored:
        found.setdefault((own.words, own.labels), own)
    return list(found.values())


def _doubt(own: _Scored, task: Task) -> float:
    """From 0 to 1. A model's scores say little of a record that is unfamiliar to it."""
    scores = sorted(own.scores.values(), reverse=True)
    lead = scores[0] - scores[1] if task.multi_class else min(abs(2 * p - 1) for p in scores)
    return max(1 - lead, _UNSURE * own.unfamiliar)


def _to_check(doubt: float, likelier: Sequence[str]) -> str:
    if doubt <= 0:
        return "doubtful label"
    return f"likely wrong label, more like: {'; '.join(likelier) or 'no label'}"


def _to_label(own: _Scored, doubt: float) -> str:
    return "unsure" if doubt > _UNSURE else "unfamiliar" if own.unfamiliar else "typical"
