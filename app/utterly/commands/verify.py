"""`utterly verify`: a deploy gate, which fails unless a server answers as a bundle does."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from utterly.arguments import positive_number, refuse_flags
from utterly.connection import add_connection_arguments, connect
from utterly.input_arguments import (
    add_input_arguments,
    call_reader,
    refuse_other_flags,
    ticket_reader,
)
from utterly.starters import starter
from utterly.verification.agreement import TOLERANCES, Agreement
from utterly.verification.calls import probe_calls, verify_calls
from utterly.verification.tickets import probe_tickets, verify_tickets
from utterly_client import Client
from utterly_runtime.bundle import Bundle, Kind
from utterly_runtime.errors import InputError
from utterly_runtime.tickets.settings import TicketSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        type=Path,
        metavar="FILE",
        help="calls or tickets to send (default: built-in ones)",
    )
    parser.add_argument("--url", required=True, metavar="HOST:PORT", help="its gRPC address")
    parser.add_argument(
        "--model",
        action="append",
        type=Path,
        metavar="DIR",
        help="a bundle that it should serve; give it twice for both kinds (default: the starters)",
    )
    defaults = ", ".join(f"{limit:g} in {precision}" for precision, limit in TOLERANCES.items())
    parser.add_argument(
        "--tolerance", type=positive_number, metavar="X", help=f"of a score (default: {defaults})"
    )
    add_connection_arguments(parser)
    _add_input_arguments(parser)


def _add_input_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser, "calls", "tickets", labelled=False)


def _input_flags() -> list[str]:
    _add_input_arguments(alone := argparse.ArgumentParser())
    return list(vars(alone.parse_args([])))


def run(args: argparse.Namespace) -> int:
    bundles = [Bundle(path) for path in args.model or map(starter, get_args(Kind))]
    if not args.files:
        refuse_flags(args, _input_flags(), "says how to read a FILE: name one, or leave it out")
    elif len(bundles) > 1:
        raise InputError("a FILE goes to one model: name its bundle with one --model")
    with connect(args) as client:
        for bundle in bundles:
            for agreement in _verify(client, bundle, args):
                print(agreement, flush=True)
    return 0


def _verify(client: Client, bundle: Bundle, args: argparse.Namespace) -> Iterator[Agreement]:
    refuse_other_flags(args, bundle.kind)
    if bundle.kind == "calls":
        calls = call_reader(args).records(args.files) if args.files else probe_calls()
        yield from verify_calls(client, bundle, calls, args.tolerance)
    else:
        reader = ticket_reader(args, bundle.settings("tickets", TicketSettings))
        tickets = reader.records(args.files) if args.files else probe_tickets(bundle)
        yield from verify_tickets(client, bundle, tickets, args.tolerance)
        reader.finish()
