"""`utterly serve`: runs Triton Server until it is interrupted."""

import argparse
import os
import sys
from contextlib import suppress
from pathlib import Path

import utterly
from utterly.cli.arguments import at_least
from utterly.server import Ports, ServerOptions, ServerTls
from utterly.server.signals import stop_signals_interrupt
from utterly_runtime.errors import InputError, SetupError

_USUAL_PORTS = Ports(grpc=8001, http=8000, metrics=8002)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "repository", nargs="?", type=Path, metavar="REPO", help="default: the starter models"
    )
    parser.add_argument(
        "--host", default=ServerOptions.host, help="an IPv4 address (default: %(default)s)"
    )
    parser.add_argument(
        "--metrics-host",
        default=ServerOptions.metrics_host,
        metavar="HOST",
        help="for the metrics, which need no token (default: %(default)s)",
    )
    for name, port in _USUAL_PORTS._asdict().items():
        parser.add_argument(
            f"--{name}-port",
            type=at_least(0),
            default=port,
            metavar="N",
            help="default: %(default)s; 0 takes a free one",
        )
    parser.add_argument(
        "--poll-seconds",
        type=at_least(0),
        default=ServerOptions.poll_seconds,
        metavar="N",
        help="how often to look for a new version (default: %(default)s; 0 is never)",
    )
    parser.add_argument("--verbose", action="store_true", help="show the server's whole log")
    parser.add_argument(
        "--server-flag",
        action="append",
        default=[],
        metavar="FLAG",
        help="passed on to tritonserver, as in --server-flag=--id=eu1",
    )

    access = parser.add_argument_group(
        "access", "If UTTERLY_TOKEN is set, every request but a health probe must carry it."
    )
    access.add_argument(
        "--allow-anonymous",
        action="store_true",
        help="serve beyond loopback with neither a token nor mutual TLS",
    )
    access.add_argument("--tls-cert", type=Path, metavar="PEM", help="serve gRPC over TLS")
    access.add_argument("--tls-key", type=Path, metavar="PEM", help="the key of --tls-cert")
    access.add_argument(
        "--tls-client-ca", type=Path, metavar="PEM", help="admit only clients that this CA signed"
    )


def run(args: argparse.Namespace) -> int:
    options = ServerOptions(
        host=args.host,
        ports=Ports(args.grpc_port, args.http_port, args.metrics_port),
        tls=_tls(args),
        token=os.environ.get("UTTERLY_TOKEN"),
        poll_seconds=args.poll_seconds,
        verbose=args.verbose,
        extra_flags=tuple(args.server_flag),
        metrics_host=args.metrics_host,
        allow_anonymous=args.allow_anonymous,
    )
    with (
        suppress(KeyboardInterrupt),
        stop_signals_interrupt(),
        utterly.serve(args.repository, options, echo=sys.stderr) as server,
    ):
        print(
            f"Triton Server is ready: gRPC {server.grpc}, HTTP {server.http}, "
            f"metrics {server.metrics}. Ctrl-C stops it.",
            flush=True,
        )
        raise SetupError(f"Triton Server stopped: {server.wait_for_fault()}")
    return 0


def _tls(args: argparse.Namespace) -> ServerTls | None:
    if args.tls_cert and args.tls_key:
        return ServerTls(args.tls_cert, args.tls_key, args.tls_client_ca)
    if args.tls_cert or args.tls_key or args.tls_client_ca:
        raise InputError("TLS needs both --tls-cert and --tls-key")
    return None
