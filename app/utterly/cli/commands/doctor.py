"""`utterly doctor`: what is installed and, on a GPU, the engines' self-check, run afresh."""

import argparse
import platform
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec
from typing import TYPE_CHECKING

from utterly.fetching import open_bundle
from utterly.server.installation import check_installed
from utterly.starters import starter
from utterly.terminal import console, plain, table
from utterly_models.engines import prove_afresh
from utterly_runtime.bundle import Bundle
from utterly_runtime.errors import SetupError
from utterly_runtime.kinds import kind_of

if TYPE_CHECKING:
    from utterly_models.gpu.proof import Proof

# A module, what needs it, and how to get it.
_MODULES = (
    ("utterly", "", ""),
    ("numpy", "everything", "the base install"),
    ("onnxruntime", "the CPU engines", "the base install"),
    ("tritonclient", "the clients", "the base install"),
    ("torch", "the GPU engine, training", "the 'gpu' extra"),
    ("triton", "the Triton kernels", "the 'gpu' extra"),
    ("onnx", "training, export", "the 'train' or 'tensorrt' extra"),
    ("fasttext", "training on tickets", "the 'train' extra"),
    ("tensorrt", "building plans", "NVIDIA's TensorRT"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", metavar="BUNDLE", help="a bundle to check for (default: both starters)"
    )


def run(args: argparse.Namespace) -> int:
    paths = [args.model] if args.model else [starter("calls"), starter("tickets")]
    bundles = list(map(open_bundle, paths))
    installed = table("Part", "State", "For")
    installed.add_row("Python", f"{platform.python_version()} on {platform.machine()}", "")
    distributions = packages_distributions()
    for module, purpose, source in _MODULES:
        if find_spec(module) is None:
            installed.add_row(module, f"missing: comes with {source}", purpose)
        else:
            names = distributions.get(module, [module] if module == "utterly" else [])
            installed.add_row(module, version(names[0]) if names else "installed", purpose)
    installed.add_row("Triton Server", _server_state(), "serve, demo")
    console().print(installed, "")
    return 0 if _check_gpu(bundles) else 1


def _server_state() -> str:
    try:
        check_installed()
    except SetupError as cause:
        return str(cause)
    return "ready"


def _check_gpu(bundles: list[Bundle]) -> bool:
    screen = console()
    if find_spec("torch") is None:
        screen.print("No kernel was checked: torch is not installed. Models run on the CPU.")
        return True
    from utterly_kernels.arguments import obstacle
    from utterly_models.devices import choose_device
    from utterly_models.gpu import device

    gpu = device.gpu_of(str(choose_device(None)))
    if gpu is None:
        screen.print("No kernel was checked: torch finds no CUDA GPU. Models run on the CPU.")
        return True
    verdicts = []
    for bundle in bundles:
        screen.print(plain(f"The paths for {bundle.path} on the {gpu.name}:"))
        verdicts.append(_show_proof(prove_afresh(kind_of(bundle), gpu)))
    if cause := obstacle(gpu.like):
        screen.print(f"No kernel of ours was checked: {cause}. Models run on cuDNN.")
        return all(verdicts)
    return _check_training_ops(str(gpu.device)) and all(verdicts)


def _show_proof(proof: "Proof") -> bool:
    headers = ("Path", "Kernel", "Tile", "Verdict")
    results = table(*headers, numbers=("Tokens", "Error", "Limit", "ms"))
    for trial in sorted(proof.trials, key=lambda trial: trial.tokens):
        results.add_row(
            trial.path,
            trial.part,
            trial.tile,
            "chosen" if proof.serves(trial) else _verdict(trial.right, trial.failure),
            f"{trial.tokens:,}",
            "" if trial.error is None else f"{trial.error:.1e}",
            f"{trial.limit:.0e}",
            "" if trial.milliseconds is None else f"{trial.milliseconds:.3f}",
        )
    failures = dict.fromkeys(trial.fault for trial in proof.faults if trial.failure)
    console().print(results, *map(plain, failures), "", sep="\n")
    return not proof.faults


def _check_training_ops(device: str) -> bool:
    from utterly_kernels.self_check import check_kernels

    checks = list(check_kernels(device))
    results = table("Op, with its gradients", "Type", "Verdict", numbers=("Error", "Limit"))
    for check in checks:
        verdict = _verdict(check.passed, check.failure)
        results.add_row(check.op, check.dtype, verdict, f"{check.error:.1e}", f"{check.limit:.0e}")
    failures = dict.fromkeys(f"{check.op}: {check.failure}" for check in checks if check.failure)
    console().print(results, *map(plain, failures), sep="\n")
    return all(check.passed for check in checks)


def _verdict(right: bool, failure: str) -> str:
    return "right" if right else "FAILED" if failure else "WRONG"
