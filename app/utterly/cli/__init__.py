"""The `utterly` command: finds the subcommand, runs it, and turns errors into one line."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from utterly_runtime.errors import UtterlyError

# Each is a module of `utterly.cli.commands`, imported only when it is the one asked for.
COMMANDS = {
    "analyze": "label calls and their utterances",
    "route": "route tickets to their likeliest topics",
    "stream": "label many live calls, from events on standard input",
    "check": "show what is understood of files of calls or tickets",
    "replay": "play a transcript as a live call",
    "train": "train a bundle",
    "eval": "score a bundle on labelled data",
    "compare": "show how two models differ on the same records",
    "drift": "compare a batch of results with a model's validation profile",
    "discover": "find the reasons for contact in records with no labels",
    "suggest": "pick the records that are most worth a person's label",
    "overview": "write a page of label counts over time, from results",
    "data": "turn a public data set into labelled calls",
    "export": "write a model repository for Triton Server",
    "build-plans": "build and check an exported repository's TensorRT plans",
    "serve": "run Triton Server",
    "verify": "compare a running server's results with a bundle's own",
    "demo": "start Triton Server, label the examples and stop it",
    "doctor": "show what is installed, and check the kernels on a GPU",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    try:
        args = _parser(argv[0] if argv else None).parse_args(argv)
        status: int = args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would flush again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UtterlyError, OSError) as error:
        from utterly.terminal import note

        note(f"utterly: {error}")  # a file's name may hold control codes
        return 1
    except KeyboardInterrupt:
        return 130
    return status


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="utterly", description="Label customer calls and route support tickets."
    )
    parser.add_argument("--version", action="version", version=version("utterly"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            module = import_module(f"utterly.cli.commands.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser
