"""`utterly train calls`."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from utterly.arguments import at_least, positive_number
from utterly.input_arguments import call_reader, read_splits
from utterly.trained import Trained
from utterly_models.calls.labels import LEVELS
from utterly_models.calls.recipe import PAPER_RECIPE, RECIPES, ROBERTA, Recipe
from utterly_models.training.sampling import hold_out
from utterly_readers.files import place
from utterly_runtime.calls.architecture import PRESETS
from utterly_runtime.calls.records import Call
from utterly_runtime.errors import InputError

if TYPE_CHECKING:
    from utterly_models.calls.training import TrainedCallModel
    from utterly_models.training.run import Run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--preset", choices=PRESETS, default="tiny", help="the network's size (default: tiny)")
    add("--causal", action="store_true", help="label each utterance from what came before it")
    add("--level", choices=LEVELS, help="train this level alone (default: each that has labels)")
    add(
        "--recipe",
        choices=("default", "paper"),
        default="default",
        help="paper: 6,000 steps of SGD, as in Senthilnathan et al.",
    )
    add("--epochs", type=at_least(1), metavar="N", help="default: the recipe's")
    add("--batch-size", type=at_least(1), metavar="CALLS", help=f"default: {Recipe.batch_size}")
    add("--learning-rate", type=positive_number, metavar="PEAK", help="default: the recipe's")
    add(
        "--votes",
        action=argparse.BooleanOptionalAction,
        help="let each token vote for the call's labels (default: the recipe's; tiny's has them)",
    )
    add(
        "--pretrained",
        type=lambda source: Path(source).resolve() if Path(source).is_dir() else source,
        metavar="NAME|DIR",
        help=f"start from a RoBERTa model's embeddings (default: {ROBERTA}; for tiny, none)",
    )


def train(args: argparse.Namespace, run: "Run") -> Trained | None:
    """Gives nothing in the processes of a team that only help."""
    from utterly.call_export import export_call_model
    from utterly_models.calls.training import train_call_model

    calls, valid = _read(args)
    if args.votes and (args.level == "utterances" or not any(call.labels for call in calls)):
        raise InputError("--votes is for the labels of calls, and none are being trained")
    run.report(f"{len(calls):,} calls to train on, {len(valid):,} to validate on")
    architecture, recipe = replace(PRESETS[args.preset], causal=args.causal), _recipe(args)
    model = train_call_model(calls, valid, architecture, recipe, run, level=args.level)
    if not run.process_group.is_rank_zero:
        return None
    run.report("Exporting to ONNX, in fp32 and int8")
    summary = _summary(args.preset, recipe, model, len(calls))
    trained, scores = export_call_model(model, calls, valid, summary)
    for level, score in scores.items():
        run.report(f"Validation macro-F1 of {level}: {score.macro_f1:.1f}")
    return trained


def _read(args: argparse.Namespace) -> tuple[list[Call], list[Call]]:
    calls, valid = read_splits(call_reader(args), args.train, [args.valid] if args.valid else [])
    if valid:
        return calls, valid
    if len(calls) < 2:
        raise InputError(f"{place(args.train[0])} has one call, and none to hold out: add --valid")
    return hold_out(calls, args.seed)


def _recipe(args: argparse.Namespace) -> Recipe:
    flags = ("max_steps", "epochs", "batch_size", "learning_rate", "votes")
    given = {name: value for name in flags if (value := getattr(args, name)) is not None}
    if args.pretrained:
        given["pretrained"] = str(args.pretrained)
    recipe = replace(PAPER_RECIPE if args.recipe == "paper" else RECIPES[args.preset], **given)
    return replace(recipe, least_steps=0) if args.epochs else recipe


def _summary(preset: str, recipe: Recipe, model: "TrainedCallModel", calls: int) -> str:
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
    if model.votes:
        lines.append("- Beside the network, each token votes for the call's labels.")
    lines.append(f"- Speakers: {', '.join(settings.roles.tokens) or 'not told apart'}.")
    for level, labels in zip(
        LEVELS, (settings.call_labels, settings.utterance_labels), strict=True
    ):
        if labels is not None:
            kind = "multi-class" if labels.thresholds is None else "multi-label"
            lines.append(f"- Labels of {level} ({kind}): `{'`, `'.join(labels.names)}`.")
    return "\n".join(lines)
