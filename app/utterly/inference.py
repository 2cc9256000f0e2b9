"""The flags that choose a model or a server, and the way to give either any number of records."""

import argparse
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from utterly import load
from utterly.arguments import refuse_flags
from utterly.connection import CONNECTION_FLAGS, add_connection_arguments, connect
from utterly.starters import starter
from utterly_models.engines import ENGINES
from utterly_runtime.bundle import Bundle, Kind
from utterly_runtime.engines.interface import BatchLimits
from utterly_runtime.errors import BundleError, InputError

# How much is read before it is labelled: enough to fill an engine, and memory stays flat.
_CHUNK = BatchLimits(tokens=1_000_000, sequences=256)


def add_engine_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--engine",
        choices=ENGINES,
        default="auto",
        help="default: torch on a GPU, else ONNX Runtime, in int8 where that costs no accuracy. "
        "On a GPU, torch takes the faster of triton (our kernels) and cudnn",
    )


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--model", type=Path, metavar="DIR", help="a bundle (default: the starter)")
    where.add_argument("--url", metavar="HOST:PORT", help="a Triton Server's gRPC address")
    add_engine_argument(parser)
    add_connection_arguments(parser)


def results_of(
    label: Callable[[list[Any]], Iterable[Any]], records: Iterable[Any]
) -> Iterator[Any]:
    """Labels any number of records, a chunk at a time."""
    for chunk in chunks(records):
        yield from label(chunk)


def chunks(records: Iterable[Any]) -> Iterator[list[Any]]:
    return _CHUNK.batches(records, _bytes_in)


def _bytes_in(record: object) -> int:
    return len(msgspec.json.encode(record))


def chosen_bundle(args: argparse.Namespace, kind: Kind) -> Bundle | None:
    """The one that the flags of `add_model_arguments` ask for. None where a server runs it."""
    if args.url is not None:
        if args.engine != "auto":
            raise InputError("a server runs its own engine: leave out --engine or --url")
        return None
    refuse_flags(args, CONNECTION_FLAGS, "is for a server: add --url, or leave it out")
    bundle = Bundle(args.model or starter(kind))
    if bundle.kind != kind:
        raise BundleError(f"{bundle.path} is a model for {bundle.kind}, not for {kind}")
    return bundle


@contextmanager
def open_model(args: argparse.Namespace, kind: Kind) -> Iterator[Any]:
    """That bundle's model, or a client of that server."""
    if bundle := chosen_bundle(args, kind):
        yield load(bundle.path, args.engine)
    else:
        with connect(args) as client:
            yield client
