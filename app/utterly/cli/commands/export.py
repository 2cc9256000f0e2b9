"""`utterly export`: writes a model repository for Triton Server, or adds a version to one."""

import argparse
import shlex
from pathlib import Path
from typing import Any, get_args

import utterly
from utterly.cli.arguments import at_least
from utterly_runtime.engines.interface import Precision
from utterly_runtime.engines.names import ENGINES
from utterly_runtime.serving.layout import FRONTS, PLAN, Backend, networks
from utterly_runtime.wire import Limits


def add_arguments(parser: argparse.ArgumentParser) -> None:
    count: dict[str, Any] = {"type": at_least(1), "metavar": "N"}
    parser.add_argument(
        "bundles", nargs="*", type=Path, metavar="DIR", help="bundles (default: the starters)"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="REPO")
    parser.add_argument(
        "--backend", choices=get_args(Backend), help="what runs the networks (default: python)"
    )
    parser.add_argument(
        "--keep",
        type=at_least(2),
        metavar="N",
        help="delete all but the N newest versions (2 or more)",
    )

    network = parser.add_argument_group("the networks")
    network.add_argument("--engine", choices=ENGINES, help="python: default auto, on the server")
    network.add_argument("--precision", choices=get_args(Precision), help="onnx: default fp32")
    network.add_argument("--threads", **count, help="python, onnx: CPU threads of an instance")
    network.add_argument("--batch-tokens", **count, help="onnx, tensorrt: the most in one run")
    network.add_argument(
        "--plugins",
        action="store_true",
        help="tensorrt: run our Triton kernels as plugins (never yet run inside TensorRT)",
    )

    front = parser.add_argument_group("the front models")
    front.add_argument("--instances", **count, default=1, help="processes for each (default: 1)")
    front.add_argument("--max-queue", **count, help="requests that may wait (default: 512)")
    for measure, limit in vars(Limits()).items():
        front.add_argument(
            f"--max-{measure}", **count, default=limit, help=f"in a request (default: {limit:,})"
        )


def run(args: argparse.Namespace) -> int:
    options = {
        name: value
        for name, value in vars(args).items()
        if name not in ("run", "bundles", "output")
    }
    exported = utterly.export(args.bundles or None, args.output, **options)
    backend = exported[0].deployment.backend

    repository = shlex.quote(str(args.output))
    for deployment in (network.deployment for network in exported):
        fronts = " and ".join(FRONTS[deployment.kind])
        print(f"Wrote version {deployment.version} of {fronts}, on the {backend} back end")
        held = sum(n.deployment.kind == deployment.kind for n in networks(args.output))
        if held > 2:
            print(
                f"  A server loads all {held} versions' networks: --keep 2 deletes the older ones"
            )
    if backend == "tensorrt" and not all((n.path / PLAN).exists() for n in exported):
        print(f"Build the plans where they will be served: utterly build-plans {repository}")
    else:
        print(f"Serve it: utterly serve {repository}")
    return 0
