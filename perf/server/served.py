"""The flags that the server benchmarks share, and the server and model that they ask for."""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc

from utterly import load
from utterly.server import Server, ServerOptions, running_server
from utterly_export.repository import ExportOptions, export_repository
from utterly_runtime.bundle import Bundle
from utterly_runtime.calls.architecture import PRESETS
from utterly_runtime.calls.model import CallModel
from utterly_runtime.engines.names import ENGINES


@dataclass(frozen=True)
class Setup:
    model: CallModel  # the same bundle, in this process
    server: Server
    channel: grpc.Channel
    settings: dict[str, Any]


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--preset", choices=PRESETS, default="small")
    parser.add_argument("--model", type=Path, help="a synthetic bundle of that preset, if at hand")
    parser.add_argument("--engine", choices=ENGINES, default="auto", help="as for utterly export")
    parser.add_argument("--instances", type=int, default=1, help="as for utterly export")
    parser.add_argument("--threads", type=int, help="as for utterly export")
    return parser


@contextmanager
def set_up(args: argparse.Namespace) -> Iterator[Setup]:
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
            running_server(repository, ServerOptions(grace_seconds=0)) as server,
            grpc.insecure_channel(server.grpc) as channel,
        ):
            yield Setup(model, server, channel, settings)


def _synthetic(folder: Path, preset: str) -> Bundle:
    from perf.synthetic_bundle import synthetic_bundle  # it loads torch

    return synthetic_bundle(folder / "bundle", preset)


def show(name: str, figures: dict[str, float]) -> None:
    print(f"{name}\n  " + "  ".join(f"{key} {value:.3g}" for key, value in figures.items()))
