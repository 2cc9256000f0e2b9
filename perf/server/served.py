"""The flags that the server benchmarks share, and the server that they start or are pointed at."""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perf.record import write_result
from perf.server.connection import Connection, connect
from utterly import load
from utterly.server import ServerOptions, running_server
from utterly_client import Tls, UtterlyError
from utterly_export.repository import ExportOptions, export_repository
from utterly_runtime.bundle import Bundle
from utterly_runtime.calls.architecture import PRESETS
from utterly_runtime.calls.model import CallModel
from utterly_runtime.engines.names import ENGINES

_FOR_OWN_SERVER = ("preset", "model", "engine", "instances", "threads")
_FOR_DEPLOYMENT = ("metrics_url", "output", "tls", "tls_ca", "tls_cert", "tls_key")


@dataclass(frozen=True)
class Setup:
    server: Connection
    model: CallModel | None  # the served bundle in this process; a deployment's is not at hand
    settings: dict[str, Any]


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    own = parser.add_argument_group("a server that is started for the run")
    own.add_argument("--preset", choices=PRESETS, default="small")
    own.add_argument("--model", type=Path, help="a synthetic bundle of that preset, if at hand")
    own.add_argument("--engine", choices=ENGINES, default="auto", help="as for utterly export")
    own.add_argument("--instances", type=int, default=1, help="as for utterly export")
    own.add_argument("--threads", type=int, help="as for utterly export")
    running = parser.add_argument_group(
        "a running deployment", "The run saturates it. A token is read from UTTERLY_TOKEN."
    )
    running.add_argument("--url", metavar="HOST:PORT", help="its gRPC address")
    running.add_argument("--metrics-url", metavar="HOST:PORT", help="its metrics, for the stages")
    running.add_argument("--output", type=Path, metavar="FILE", help="for the figures, as JSON")
    running.add_argument("--tls", action="store_true", help="use TLS (the flags below imply it)")
    for flag in ("--tls-ca", "--tls-cert", "--tls-key"):
        running.add_argument(flag, type=Path, metavar="PEM", help="as for utterly verify")
    return parser


def parse(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> argparse.Namespace:
    args = parser.parse_args(argv)
    unused, cause = (
        (_FOR_DEPLOYMENT, "needs --url")
        if args.url is None
        else (_FOR_OWN_SERVER, "does not go with --url: a deployment has its own")
    )
    for name in unused:
        if getattr(args, name) != parser.get_default(name):
            parser.error(f"--{name.replace('_', '-')} {cause}")
    if args.output and (args.output.is_dir() or not args.output.parent.is_dir()):
        parser.error(f"--output must be a file in a folder that exists, not {args.output}")
    return args


@contextmanager
def set_up(args: argparse.Namespace, front: str) -> Iterator[Setup]:
    """`front` is the model to measure. A fault of the server's ends the program in one line."""
    try:
        with (_own_server if args.url is None else _deployment)(args, front) as setup:
            yield setup
    except UtterlyError as error:
        sys.exit(str(error))


def save(args: argparse.Namespace, name: str, results: dict[str, Any]) -> None:
    """The project's results say what they were measured on, which only holds for its own server."""
    if args.url is None:
        print(write_result(f"{name}_{args.preset}", results))
    elif args.output:
        args.output.write_text(json.dumps(results, indent=1) + "\n")
        print(args.output)


def show(name: str, figures: dict[str, float]) -> None:
    if figures:
        print(f"{name}\n  " + "  ".join(f"{key} {value:.3g}" for key, value in figures.items()))


@contextmanager
def _deployment(args: argparse.Namespace, front: str) -> Iterator[Setup]:
    files = (args.tls_ca, args.tls_cert, args.tls_key)
    tls = Tls(*files) if args.tls or any(files) else None
    token = os.environ.get("UTTERLY_TOKEN") or None
    with connect(args.url, front, metrics=args.metrics_url, tls=tls, token=token) as server:
        yield Setup(server, None, {"url": args.url, "model_version": server.version})


@contextmanager
def _own_server(args: argparse.Namespace, front: str) -> Iterator[Setup]:
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Bundle(args.model) if args.model else _synthetic(Path(scratch), args.preset)
        repository = Path(scratch, "repository")
        export = ExportOptions(engine=args.engine, instances=args.instances, threads=args.threads)
        export_repository(repository, [bundle], export)
        model = load(bundle.path, args.engine)
        settings = {
            "precision": model.engine.precision,
            "instances": args.instances,
            "threads": args.threads,
        }
        with (
            running_server(repository, ServerOptions(grace_seconds=0)) as started,
            connect(started.grpc, front, metrics=started.metrics) as server,
        ):
            yield Setup(server, model, settings)


def _synthetic(folder: Path, preset: str) -> Bundle:
    from perf.synthetic_bundle import synthetic_bundle  # it loads torch

    return synthetic_bundle(folder / "bundle", preset)
