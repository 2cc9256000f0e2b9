"""The flags of every command that talks to a server."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from utterly_runtime.wire import DEFAULT_TIMEOUT

if TYPE_CHECKING:
    from utterly_client import Client

CONNECTION_FLAGS = ("timeout", "tls", "tls_ca", "tls_cert", "tls_key")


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


def connect(args: argparse.Namespace) -> "Client":
    # gRPC would log each failed handshake above our one line.
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    # Commands that run in process do not wait for gRPC to load.
    from utterly_client import Client, Tls

    files = (args.tls_ca, args.tls_cert, args.tls_key)
    return Client(
        args.url,
        timeout=DEFAULT_TIMEOUT if args.timeout is None else args.timeout,
        tls=Tls(*files) if args.tls or any(files) else None,
        token=os.environ.get("UTTERLY_TOKEN") or None,
    )
