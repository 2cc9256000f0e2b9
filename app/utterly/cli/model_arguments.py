"""The flags that choose a model or a server."""

import argparse
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import utterly
from utterly.options import refuse
from utterly_runtime.bundle import Kind
from utterly_runtime.engines.names import ENGINES
from utterly_runtime.errors import InputError
from utterly_runtime.wire import DEFAULT_TIMEOUT

if TYPE_CHECKING:
    from utterly_client import Client

_CONNECTION_FLAGS = ("name", "timeout", "tls", "tls_ca", "tls_cert", "tls_key")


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
    where.add_argument(
        "--model", metavar="BUNDLE", help="a folder, Hub id or URL (default: the starter)"
    )
    where.add_argument("--url", metavar="HOST:PORT", help="a Triton Server's gRPC address")
    parser.add_argument("--name", help="with --url: the model (default: calls or tickets)")
    add_engine_argument(parser)
    add_connection_arguments(parser)


def add_connection_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "with --url", "A token, if the server needs one, is read from UTTERLY_TOKEN."
    )
    group.add_argument(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help=f"for each request, retries included (default: {DEFAULT_TIMEOUT:g})",
    )
    group.add_argument("--tls", action="store_true", help="use TLS (the flags below imply it)")
    group.add_argument("--tls-ca", type=Path, metavar="PEM", help="the CA that signed the server")
    group.add_argument("--tls-cert", type=Path, metavar="PEM", help="for mutual TLS")
    group.add_argument("--tls-key", type=Path, metavar="PEM", help="the key of --tls-cert")


@contextmanager
def open_model(args: argparse.Namespace, kind: Kind) -> Iterator[Any]:
    """The model or the client that the flags of `add_model_arguments` ask for."""
    if args.url is None:
        refuse_connection(args)
        yield utterly.load(args.model, args.engine, kind=kind)
        return
    if args.engine != "auto":
        raise InputError("a server runs its own engine: leave out --engine or --url")
    with connect(args, args.name) as client:
        yield client


def refuse_connection(args: argparse.Namespace) -> None:
    given = {name: getattr(args, name, None) for name in _CONNECTION_FLAGS}
    refuse("is for a server: add --url, or leave it out", **given)


def connect(
    args: argparse.Namespace, model: str | None = None, version: int | str | None = None
) -> "Client":
    # gRPC would log each failed handshake above our one line.
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    files = (args.tls_ca, args.tls_cert, args.tls_key)
    return utterly.Client(
        args.url,
        model=model,
        version=version,
        timeout=DEFAULT_TIMEOUT if args.timeout is None else args.timeout,
        tls=utterly.Tls(*files) if args.tls or any(files) else None,
        token=os.environ.get("UTTERLY_TOKEN") or None,
    )
