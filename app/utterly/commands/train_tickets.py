"""`utterly train tickets`."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from utterly.arguments import at_least
from utterly.input_arguments import read_splits, ticket_reader
from utterly.trained import Trained
from utterly_models.tickets.topics import split
from utterly_readers.containers.table import column_name
from utterly_runtime.errors import InputError
from utterly_runtime.text.hashing import KEY_VARIABLE
from utterly_runtime.tickets.records import Ticket

if TYPE_CHECKING:
    from utterly_models.tickets.schema import Role
    from utterly_models.training.run import Run

_ROLES: tuple["Role", ...] = ("continuous", "categorical", "ignore")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--inputs",
        choices=("fusion", "text", "features"),
        default="fusion",
        help="what the model reads (default: fusion, which is both)",
    )
    for role, meaning in zip(_ROLES, ("is a number", "is a category", "is left out"), strict=True):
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


def train(args: argparse.Namespace, run: "Run") -> Trained:
    from utterly.ticket_export import export_ticket_model
    from utterly_models.tickets.training import Options, train_tickets

    _check_flags(args)
    tickets, valid = _read(args)
    options = Options(
        args.inputs,
        [(name, role) for role in _ROLES for name in getattr(args, role) or ()],
        args.topics,
        args.vectors,
        args.hash_words,
        args.articles,
        args.epochs,
        args.max_steps,
    )
    model = train_tickets(tickets, valid, options, run)
    settings = replace(
        model.settings,
        text_columns=tuple(map(column_name, args.text_column or ())),
        label_column=args.label_column and column_name(args.label_column),
    )
    trained, score = export_ticket_model(replace(model, settings=settings), len(tickets), valid)
    run.report(f"Validation accuracy: top-1 {score.top1:.1f}, top-3 {score.top3:.1f}")
    return trained


def _check_flags(args: argparse.Namespace) -> None:
    for flag in {"text": _ROLES[:2], "features": ("vectors",)}.get(args.inputs, ()):
        if getattr(args, flag):
            raise InputError(f"--{flag} has no use with --inputs {args.inputs}: leave one out")
    if args.vectors and not args.vectors.is_file():
        raise InputError(f"--vectors {args.vectors}: there is no such file")


def _read(args: argparse.Namespace) -> tuple[list[Ticket], list[Ticket]]:
    reader = ticket_reader(args, needs_text=args.inputs != "features")
    tickets, valid = read_splits(reader, args.train, [args.valid] if args.valid else [])
    if valid:
        return tickets, valid
    return split(tickets, args.seed)
