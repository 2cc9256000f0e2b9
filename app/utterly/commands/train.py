"""`utterly train`: what the two kinds share. Their own flags and work are in `train_KIND`."""

import argparse
import os
import shlex
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import get_args

from utterly.arguments import at_least
from utterly.input_arguments import FILES_HELP, add_input_arguments
from utterly.terminal import note
from utterly.trained import model_card
from utterly_runtime.bundle import MODEL_CARD, Kind, check_writable, write_bundle
from utterly_runtime.errors import InputError
from utterly_runtime.extras import require

# What has no bearing on the model, and so stays out of the command on its card.
_NOT_ON_THE_CARD = {"run", "kind", "parser", "train", "credit", "checkpoint_every"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", required=True, metavar="KIND")
    for kind in get_args(Kind):
        own = kinds.add_parser(kind, help=f"train a model for {kind}")
        _add_shared_arguments(own)
        import_module(f"utterly.commands.train_{kind}").add_arguments(own)
        add_input_arguments(own, kind, labelled=True)
        own.set_defaults(parser=own)


def _add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("train", nargs="+", type=Path, metavar="TRAIN", help=f"labelled {FILES_HELP}")
    add("--valid", type=Path, metavar="FILE", help="validation data (default: a tenth of TRAIN)")
    add("-o", "--output", type=Path, metavar="DIR", required=True, help="the bundle to write")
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


def run(args: argparse.Namespace) -> int:
    for module in ("torch", "onnx"):
        require(module, extra="train", purpose="training")
    _check_output(args.output)
    from utterly_models.training.checkpoints import Checkpoints
    from utterly_models.training.process_group import join_process_group
    from utterly_models.training.run import Run

    checkpoints = Checkpoints(Path(f"{args.output.resolve()}.checkpoints"), args.checkpoint_every)
    with join_process_group(args.device) as (process_group, device):
        session = Run(device, args.seed, checkpoints, process_group=process_group)
        if process_group.is_rank_zero:
            session = replace(session, report=note, progress_bar=sys.stderr.isatty())
        trained = import_module(f"utterly.commands.train_{args.kind}").train(args, session)
    if process_group.is_rank_zero:
        card = model_card(args.kind, trained, _command(args), args.credit)
        write_bundle(args.output, args.kind, trained.settings, {**trained.files, MODEL_CARD: card})
        checkpoints.clear()
        note(f"Wrote {args.output}")
    return 0


def _check_output(path: Path) -> None:
    check_writable(path)
    if path.resolve() == Path.cwd():
        raise InputError("a bundle replaces its whole folder: name one other than the current one")
    parent = next(folder for folder in path.resolve().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK | os.X_OK):
        raise InputError(f"cannot write {path}: {parent} is not a folder that you can write to")


def _command(args: argparse.Namespace) -> str:
    """The command again, with file names for paths, as a bundle travels to other machines."""
    words = ["utterly", "train", args.kind, args.train[0].name, *["..."] * bool(args.train[1:])]
    for name, value in vars(args).items():
        if name in _NOT_ON_THE_CARD or value == args.parser.get_default(name):
            continue
        for item in value if isinstance(value, list) else [value]:
            flag = f"--{'no-' * (item is False)}{name.replace('_', '-')}"
            words.append("-o" if name == "output" else flag)
            if not isinstance(item, bool):
                words.append(item.name if isinstance(item, Path) else str(item))
    return shlex.join(words)
