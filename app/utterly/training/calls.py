"""Trains a call model."""

from dataclasses import replace
from pathlib import Path

from utterly.reading import ReadOptions, Split, as_labelled_call, read_splits
from utterly.training.call_export import export_call_model
from utterly.training.card import Trained
from utterly.training.options import CallTraining
from utterly_models.calls.labels import LEVELS
from utterly_models.calls.recipe import PAPER_RECIPE, RECIPES, Recipe
from utterly_models.calls.training import TrainedCallModel, train_call_model
from utterly_models.training.run import Run
from utterly_models.training.sampling import hold_out
from utterly_runtime.calls.architecture import PRESETS
from utterly_runtime.errors import InputError


def train(
    data: Split, held_out: Split, options: CallTraining, reading: ReadOptions, run: Run
) -> Trained | None:
    """Gives nothing in a process other than rank 0."""
    calls, valid = read_splits(reading.call_reader(), as_labelled_call, data, held_out)
    if not valid:
        if len(calls) < 2:
            raise InputError(f"{data.place} has one call, and none to hold out: add --valid")
        calls, valid = hold_out(calls, options.seed)
    trains_calls = options.level != "utterances" and any(call.labels for call in calls)
    if options.bag_of_words and not trains_calls:
        raise InputError("--votes is for the labels of calls, and none are being trained")
    run.report(f"{len(calls):,} calls to train on, {len(valid):,} to validate on")
    architecture, recipe = replace(PRESETS[options.preset], causal=options.causal), _recipe(options)
    model = train_call_model(calls, valid, architecture, recipe, run, level=options.level)
    if not run.process_group.is_rank_zero:
        return None
    run.report("Exporting to ONNX, in fp32 and int8")
    summary = _summary(options.preset, recipe, model, len(calls))
    trained, scores = export_call_model(model, calls, valid, summary)
    for level, score in scores.items():
        run.report(f"Validation macro-F1 of {level}: {score.macro_f1:.1f}")
    return trained


def _recipe(options: CallTraining) -> Recipe:
    names = ("max_steps", "epochs", "batch_size", "learning_rate", "bag_of_words")
    given = {name: value for name in names if (value := getattr(options, name)) is not None}
    if source := options.pretrained:
        given["pretrained"] = str(Path(source).resolve() if Path(source).is_dir() else source)
    recipe = replace(
        PAPER_RECIPE if options.recipe == "paper" else RECIPES[options.preset], **given
    )
    return replace(recipe, least_steps=0) if options.epochs else recipe


def _summary(preset: str, recipe: Recipe, model: TrainedCallModel, calls: int) -> str:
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
            kind = "multi-class" if labels.thresholds is None else "multi-label"
            lines.append(f"- Labels of {level} ({kind}): `{'`, `'.join(labels.names)}`.")
    return "\n".join(lines)
