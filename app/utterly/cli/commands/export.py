"""`utterly export`: writes a model repository for Triton Server, or adds to one."""

import argparse
import shlex
from pathlib import Path
from typing import Any, get_args

import utterly
from utterly.cli.arguments import at_least
from utterly.cli.rollout_arguments import percentage
from utterly_runtime.engines.interface import Precision
from utterly_runtime.engines.names import ENGINES
from utterly_runtime.serving.layout import PLAN, Backend, networks
from utterly_runtime.wire import Limits


def add_arguments(parser: argparse.ArgumentParser) -> None:
    count: dict[str, Any] = {"type": at_least(1), "metavar": "N"}
    parser.add_argument("bundles", nargs="*", metavar="BUNDLE", help="default: the starters")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="REPO")
    parser.add_argument("--name", help="the model's name (default: calls or tickets)")

    new = parser.add_argument_group(
        "a new version", "It keeps the last one's settings, but for those that a flag changes."
    )
    trial = new.add_mutually_exclusive_group()
    trial.add_argument(
        "--candidate", type=percentage, metavar="N%", help="it takes only this share of the calls"
    )
    trial.add_argument("--shadow", action="store_true", help="it sees calls, and answers none")
    new.add_argument("--drop-labels", action="store_true", help="it may lack the last one's labels")
    new.add_argument("--reset", action="store_true", help="start from the default settings")
    new.add_argument(
        "--keep",
        type=at_least(2),
        metavar="N",
        help="delete all but the N newest versions (2 or more)",
    )

    network = parser.add_argument_group("the networks")
    network.add_argument("--backend", choices=get_args(Backend), help="default: python")
    network.add_argument("--engine", choices=ENGINES, help="python: default auto, on the server")
    network.add_argument("--precision", choices=get_args(Precision), help="onnx: default fp32")
    network.add_argument("--threads", **count, help="python, onnx: CPU threads of an instance")
    network.add_argument("--batch-tokens", **count, help="onnx, tensorrt: the most in one run")
    network.add_argument(
        "--plugins",
        action=argparse.BooleanOptionalAction,
        help="tensorrt: run our Triton kernels as plugins (never yet run inside TensorRT)",
    )

    front = parser.add_argument_group("the front models")
    front.add_argument("--instances", **count, help="processes for each (default: 1)")
    front.add_argument("--max-queue", **count, help="requests that may wait (default: 512)")
    for measure, limit in vars(Limits()).items():
        place = "an answer" if measure == "scores" else "a request"
        front.add_argument(f"--max-{measure}", **count, help=f"in {place} (default: {limit:,})")


def run(args: argparse.Namespace) -> int:
    options = {
        name: value
        for name, value in vars(args).items()
        if name not in ("run", "bundles", "output")
    }
    exported = utterly.export(args.bundles or None, args.output, **options)

    repository = shlex.quote(str(args.output))
    for own in (network.deployment for network in exported):
        print(f"Wrote version {own.version} of {own.name}, on the {own.backend} back end")
        held = sum(network.deployment.name == own.name for network in networks(args.output))
        if held > 2:
            print(
                f"  A server loads all {held} versions' networks: --keep 2 deletes the older ones"
            )
        if args.candidate or args.shadow:
            print(f"  It is a candidate, until: utterly promote {repository} --name {own.name}")
    if any(n.deployment.backend == "tensorrt" and not (n.path / PLAN).exists() for n in exported):
        print(f"Build the plans where they will be served: utterly build-plans {repository}")
    else:
        print(f"Serve it: utterly serve {repository}")
    return 0
