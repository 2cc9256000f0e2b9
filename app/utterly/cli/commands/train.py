"""`utterly train`: trains a bundle for calls or for tickets."""

import argparse
from pathlib import Path
from typing import get_args

import utterly
from utterly.cli.arguments import at_least, options_from, positive_number
from utterly.cli.input_arguments import FILES_HELP, add_input_arguments, reading_from
from utterly.training.bundles import OPTIONS
from utterly.training.options import RecipeName, TicketInputs
from utterly_models.calls.labels import LEVELS
from utterly_models.calls.recipe import ROBERTA, Recipe
from utterly_models.teachers.defaults import ENGLISH_TEACHER, MULTILINGUAL_TEACHER
from utterly_runtime.bundle import Kind
from utterly_runtime.calls.architecture import PRESETS
from utterly_runtime.text.hashing import KEY_VARIABLE

_ROLES = {"continuous": "is a number", "categorical": "is a category", "ignore": "is left out"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", required=True, metavar="KIND")
    for kind in get_args(Kind):
        own = kinds.add_parser(kind, help=f"train a model for {kind}")
        _add_shared_arguments(own)
        (_add_call_arguments if kind == "calls" else _add_ticket_arguments)(own)
        add_input_arguments(own, kind, labelled=True)


def run(args: argparse.Namespace) -> int:
    options, reading = options_from(args, OPTIONS[args.kind]), reading_from(args)
    utterly.train_bundle(
        args.kind,
        args.train or None,
        args.output,
        options,
        unlabelled=args.unlabelled,
        valid=args.valid,
        reading=reading,
    )
    return 0


def _add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("train", nargs="*", type=Path, metavar="TRAIN", help=f"labelled {FILES_HELP}")
    add("--describe", type=Path, metavar="CSV", help="a table of label and description")
    add(
        "--unlabelled",
        "--unlabeled",
        nargs="+",
        action="extend",
        type=Path,
        metavar="FILE",
        help="files or folders for a teacher to label",
    )
    add(
        "--teacher",
        metavar="NAME|DIR|FILE",
        help="an encoder, or a file of scores (default with --describe or --unlabelled: "
        f"{ENGLISH_TEACHER}, or for other languages {MULTILINGUAL_TEACHER})",
    )
    add("--teacher-cache", type=Path, metavar="DIR", help="keep its outputs here for later runs")
    add("--valid", type=Path, metavar="FILE", help="validation data (default: a tenth of TRAIN)")
    add("-o", "--output", type=Path, metavar="DIR", required=True, help="the bundle to write")
    add("--overwrite", action="store_true", help="replace the bundle that DIR holds")
    add("--max-steps", type=at_least(1), metavar="N", help="fit the whole schedule into N steps")
    add("--seed", type=at_least(0), default=0, metavar="N", help="default: 0")
    add("--device", help="cpu, cuda or cuda:N (default: a GPU if there is one)")
    add("--credit", metavar="TEXT", help="the data's source and licence, for the model card")
    add(
        "--checkpoint-every",
        type=at_least(0),
        default=30,
        metavar="SECONDS",
        help="how often to save the run, which the same command resumes (default: 30)",
    )


def _add_call_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--preset", choices=PRESETS, default="tiny", help="the network's size (default: tiny)")
    add("--causal", action="store_true", help="label each utterance from what came before it")
    add("--level", choices=LEVELS, help="train this level alone (default: each that has labels)")
    add(
        "--recipe",
        choices=get_args(RecipeName),
        default="default",
        help="paper: 6,000 steps of SGD, as in Senthilnathan et al.",
    )
    add("--epochs", type=at_least(1), metavar="N", help="default: the recipe's")
    add("--batch-size", type=at_least(1), metavar="CALLS", help=f"default: {Recipe.batch_size}")
    add("--learning-rate", type=positive_number, metavar="PEAK", help="default: the recipe's")
    add(
        "--votes",
        dest="bag_of_words",
        action=argparse.BooleanOptionalAction,
        help="add bag-of-words logits to the call's (default: the recipe's; tiny's has them)",
    )
    add(
        "--pretrained",
        metavar="NAME|DIR",
        help=f"start from an encoder's embeddings (default: {ROBERTA}; for tiny, none)",
    )


def _add_ticket_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--inputs",
        choices=get_args(TicketInputs),
        default="fusion",
        help="what the model reads (default: fusion, which is both)",
    )
    for role, meaning in _ROLES.items():
        add(f"--{role}", action="append", metavar="C", help=f"this column {meaning}; repeatable")
    add(
        "--topics", type=at_least(1), metavar="N", help='keep the N commonest; the rest are "other"'
    )
    add(
        "--vectors",
        type=Path,
        metavar="FILE",
        help="pretrained fastText vectors, .bin or .vec (default: train them on the tickets)",
    )
    add("--hash-words", action="store_true", help=f"store words as hashes keyed by {KEY_VARIABLE}")
    add("--articles", type=Path, metavar="CSV", help="a table of topic, title and url")
    add("--epochs", type=at_least(1), metavar="N", help="default: chosen by the data's size")
