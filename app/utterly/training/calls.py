"""Trains a call model."""

from dataclasses import replace
from itertools import filterfalse
from pathlib import Path

from utterly.reading import ReadOptions, as_labelled_call, read_splits
from utterly.training.call_export import export_call_model
from utterly.training.card import Trained, figure_name, scored_on
from utterly.training.options import CallTraining, Sources
from utterly.training.teachers import (
    advise_on_few_labels,
    card_lines,
    numbered,
    plan_teaching,
    report_unmatched,
)
from utterly_models.calls.labels import LEVELS, Level, Task, check_shared_labels, labels_at
from utterly_models.calls.recipe import PAPER_RECIPE, RECIPES, Recipe
from utterly_models.calls.training import TrainedCallModel, train_call_model
from utterly_models.teachers.supervision import Supervision, has_labels, with_teacher_labels
from utterly_models.teachers.teaching import Teaching, teach
from utterly_models.training.run import Run
from utterly_models.training.validation import Splits, split
from utterly_runtime.calls.architecture import PRESETS
from utterly_runtime.calls.records import Call, as_call
from utterly_runtime.errors import InputError


def train(
    sources: Sources, options: CallTraining, reading: ReadOptions, run: Run
) -> Trained | None:
    """Gives nothing in a process other than rank 0."""
    splits, supervision = prepare(sources, options, reading, run)
    calls, valid = splits.train, splits.valid
    architecture, recipe = replace(PRESETS[options.preset], causal=options.causal), _recipe(options)
    model = train_call_model(
        calls, valid, architecture, recipe, run, level=options.level, supervision=supervision
    )
    if not run.process_group.is_rank_zero:
        return None
    run.report("Exporting to ONNX, in fp32 and int8")
    lines = _summary(options.preset, recipe, model, len(calls))
    model_labelled = supervision.model_labelled if supervision else frozenset()
    if supervision:
        lines += card_lines(supervision, sum(not has_labels(call) for call in calls))
        valid = with_teacher_labels(valid, supervision)
    worth = scored_on(splits.is_held_out, model_labelled, "set the thresholds and any blend")
    trained, scores = export_call_model(
        model, replace(splits, valid=valid), "\n".join(lines), worth
    )
    for level, score in scores.items():
        figure = figure_name("macro-F1", splits.is_held_out, level in model_labelled)
        run.report(f"{figure} of {level}: {score.macro_f1:.1f}")
    return trained


def prepare(
    sources: Sources, options: CallTraining, reading: ReadOptions, run: Run
) -> tuple[Splits[Call], Supervision | None]:
    """Reads the calls, and has any teacher label them."""
    labelled: list[Call] = []
    valid: list[Call] = []
    if sources.labelled or sources.valid:
        reader = reading.call_reader()
        labelled, valid = read_splits(reader, as_labelled_call, sources.labelled, sources.valid)
    unlabelled = sources.read_unlabelled(reading, ReadOptions.call_reader, as_call)
    unlabelled = list(map(_without_labels, unlabelled))
    teaching: Teaching | None = None
    tasks: dict[Level, Task] = {}
    if sources.needs_teacher(options):
        levels = [options.level] if options.level else LEVELS
        teaching, tasks = plan_teaching(options, reading.encoding, labelled, unlabelled, levels)
        for level, task in tasks.items():
            if any(labels_at(level, valid)):
                check_shared_labels(level, task, valid)
        labelled, unlabelled = numbered(labelled, unlabelled)
        unlabelled += filterfalse(has_labels, labelled)
        labelled = list(filter(has_labels, labelled))
        valid = [replace(call, id=None) for call in valid]  # or one could pass for a position
    else:
        advise_on_few_labels((label for call in labelled for _, label in _labels_of(call)), run)
    trains_calls = "calls" in tasks or any(call.labels for call in labelled)
    if options.bag_of_words and (options.level == "utterances" or not trains_calls):
        raise InputError("--votes is for the labels of calls, and none are being trained")
    splits = split(labelled, unlabelled, valid, _labels_of, options.seed)
    run.report(f"{len(splits.train):,} calls to train on, {len(splits.valid):,} to validate on")
    if teaching is None:
        return splits, None
    supervision = teach(teaching, tasks, splits.train, splits.valid, run)
    report_unmatched(supervision, run)
    return splits, supervision


def _labels_of(call: Call) -> set[tuple[str, str]]:
    of_utterances = {("utterances", name) for said in call.utterances for name in said.labels or ()}
    return of_utterances | {("calls", name) for name in call.labels or ()}


def _without_labels(call: Call) -> Call:
    if not has_labels(call):
        return call
    said = tuple(replace(utterance, labels=None) for utterance in call.utterances)
    return replace(call, utterances=said, labels=None)


def _recipe(options: CallTraining) -> Recipe:
    names = ("max_steps", "epochs", "batch_size", "learning_rate", "bag_of_words")
    given = {name: value for name in names if (value := getattr(options, name)) is not None}
    if source := options.pretrained:
        given["pretrained"] = str(Path(source).resolve() if Path(source).is_dir() else source)
    recipe = replace(
        PAPER_RECIPE if options.recipe == "paper" else RECIPES[options.preset], **given
    )
    return replace(recipe, least_steps=0) if options.epochs else recipe


def _summary(preset: str, recipe: Recipe, model: TrainedCallModel, calls: int) -> list[str]:
    settings = model.settings
    direction = "causal" if settings.architecture.causal else "bidirectional"
    parameters = sum(weight.size for weight in model.weights.values())
    lines = [
        f"A {direction} `{preset}` network of {parameters:,} parameters, "
        f"trained on {calls:,} calls.",
        "",
    ]
    if source := recipe.pretrained:
        name = Path(source).resolve().name if Path(source).is_dir() else source
        lines.append(f"- Its embeddings started from those of {name}.")
    if model.bag_of_words:
        lines.append("- Bag-of-words logits are added to those of the network for the call.")
    lines.append(f"- Speakers: {', '.join(settings.roles.tokens) or 'not told apart'}.")
    for level, labels in zip(
        LEVELS, (settings.call_labels, settings.utterance_labels), strict=True
    ):
        if labels is not None:
            kind = "multi-class" if labels.multi_class else "multi-label"
            lines.append(f"- Labels of {level} ({kind}): `{'`, `'.join(labels.names)}`.")
    return lines
