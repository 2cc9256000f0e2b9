"""Evaluates a call model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from utterly.batch.chunks import results_of
from utterly.evaluation.inputs import Inputs
from utterly.reading import as_labelled_call, read_splits
from utterly.reports.evaluation import call_section, write_evaluation
from utterly.terminal import note
from utterly_models.calls.evaluation import LevelScore, evaluate
from utterly_models.calls.labels import LEVELS, Level
from utterly_runtime.calls.model import CallModel
from utterly_runtime.calls.records import Call
from utterly_runtime.errors import InputError


@dataclass(frozen=True)
class CallEvaluation:
    """F1 in points. A level is None where the model or the data has no labels for it."""

    calls: LevelScore | None = None
    utterances: LevelScore | None = None
    baseline: "CallEvaluation | None" = None

    @property
    def levels(self) -> dict[Level, LevelScore]:
        return {level: score for level in LEVELS if (score := getattr(self, level))}

    def to_dict(self) -> dict[str, Any]:
        levels: dict[str, Any] = {level: asdict(score) for level, score in self.levels.items()}
        return levels | ({"baseline": self.baseline.to_dict()} if self.baseline else {})


def evaluate_calls(model: CallModel, inputs: Inputs) -> CallEvaluation:
    reader = inputs.reading.call_reader(model.settings.roles.tokens)
    (calls,) = read_splits(reader, as_labelled_call, inputs.data)
    label_sets = (model.settings.call_labels, model.settings.utterance_labels)
    known = {level: own.names for level, own in zip(LEVELS, label_sets, strict=True) if own}
    results = results_of(model.analyze, calls)
    kept = list(results) if inputs.report else []
    scores = evaluate(calls, kept or results)
    if not scores:
        mend = 'add "labels": [...], or give a table of them with --labels'
        raise InputError(f"{inputs.data.place} has no labels on its {' or '.join(known)}: {mend}")
    for level, score in scores.items():
        if unknown := score.labels.keys() - known[level]:
            note(f"Labels of {level} that the model does not have, scored 0: {len(unknown)}")
    if inputs.report:
        sections = [call_section(level, score, calls, kept) for level, score in scores.items()]
        write_evaluation(sections, inputs.report, inputs.paths)
    baseline = _baseline(inputs, calls, list(scores)) if inputs.baseline.train else None
    return CallEvaluation(scores.get("calls"), scores.get("utterances"), baseline)


def _baseline(inputs: Inputs, calls: Sequence[Call], levels: Sequence[Level]) -> CallEvaluation:
    from utterly_models.baseline.calls import score_baseline

    train, valid = inputs.baseline.read(inputs.reading.call_reader(), as_labelled_call)
    scores = {level: score_baseline(level, train, valid, calls) for level in levels}
    return CallEvaluation(scores.get("calls"), scores.get("utterances"))
