"""The `utterly` command: finds the subcommand, runs it, and turns errors into one line."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from utterly_runtime import stopping
from utterly_runtime.disk import naming
from utterly_runtime.errors import UtterlyError

_STDOUT = "standard output"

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
    "models": "list the models of a repository or a server",
    "promote": "give a candidate all new calls, or a larger share",
    "withdraw": "take a candidate out",
    "rollback": "go back to the version before the live one",
    "remove": "delete a model from a repository",
    "build-plans": "build and check an exported repository's TensorRT plans",
    "serve": "run Triton Server",
    "verify": "compare a running server's results with a bundle's own",
    "demo": "start Triton Server, label the examples and stop it",
    "doctor": "show what is installed, and check the kernels on a GPU",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Without `argv` the process is the command's own, and so are its signals."""
    if argv is not None:
        return _run(argv)
    try:
        stopping.stop_on_signals()
        file = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
        file.write = naming(_STDOUT)(file.write)  # type: ignore[method-assign]
        status = _run(sys.argv[1:])
        stopping.leave_to_system()
    except BaseException:  # a library may turn an interrupt into any error, as in an import
        if (stopped := stopping.stopped_status()) is None:
            raise
        return stopped
    return stopping.stopped_status() or status


def _run(argv: Sequence[str]) -> int:
    try:
        args = _parser(argv[0] if argv else None).parse_args(argv)
        status: int = args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        _give_up_stdout()  # its reader has left, as `head` does
        return 141
    except (UtterlyError, OSError) as error:
        from utterly.terminal import note

        note(f"utterly: {error}")  # a file's name may hold control codes
        if isinstance(error, OSError) and error.filename == _STDOUT:
            _give_up_stdout()
        return 1
    except KeyboardInterrupt:
        return 130
    return status


def _give_up_stdout() -> None:
    """Python would flush it again at exit, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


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
