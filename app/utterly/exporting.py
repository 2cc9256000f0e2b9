"""From bundles to a model repository for Triton Server."""

from collections.abc import Callable
from pathlib import Path
from typing import get_args

from utterly.loading import AnyPath
from utterly.options import check_at_least, check_choice
from utterly.reading import Files, bundles_in
from utterly.terminal import note
from utterly_export.plans.target import Target
from utterly_export.repository import ExportOptions, export_repository
from utterly_runtime.bundle import Bundle
from utterly_runtime.engines.interface import Precision
from utterly_runtime.engines.names import ENGINES
from utterly_runtime.errors import InputError
from utterly_runtime.serving.layout import Backend, Version, networks
from utterly_runtime.wire import Limits

_USUAL = Limits()


def export(
    bundles: Files | None,
    repository: AnyPath,
    *,
    backend: Backend | None = None,
    keep: int | None = None,
    engine: str | None = None,
    precision: Precision | None = None,
    threads: int | None = None,
    batch_tokens: int | None = None,
    plugins: bool = False,
    instances: int = 1,
    max_queue: int | None = None,
    max_bytes: int = _USUAL.bytes,
    max_utterances: int = _USUAL.utterances,
    max_tokens: int = _USUAL.tokens,
) -> list[Version]:
    """Writes a repository, or adds a version to one, and returns the networks that it wrote.

    `bundles` is one bundle, or one of each kind. None stands for the starter models.
    """
    check_choice("back end", backend or "python", get_args(Backend))
    check_choice("engine", engine or "auto", ENGINES)
    check_choice("precision", precision or "fp32", get_args(Precision))
    check_at_least(2, keep=keep)  # a running server needs the last version until it has this one
    check_at_least(1, threads=threads, batch_tokens=batch_tokens, instances=instances)
    check_at_least(1, max_queue=max_queue, max_bytes=max_bytes)
    check_at_least(1, max_utterances=max_utterances, max_tokens=max_tokens)
    opened = bundles_in(bundles)
    options = ExportOptions(
        backend=backend or _default_backend(Path(repository), opened),
        engine=engine,
        threads=threads,
        precision=precision,
        batch_tokens=batch_tokens,
        plugins=plugins,
        instances=instances,
        max_queue=max_queue,
        limits=Limits(max_bytes, max_utterances, max_tokens),
        keep=keep,
    )
    return export_repository(Path(repository), opened, options)


def build_plans(repository: AnyPath, *, progress: Callable[[str], None] = note) -> None:
    """Gives each TensorRT network of a repository a checked plan for this GPU."""
    found = [n for n in networks(Path(repository)) if n.deployment.backend == "tensorrt"]
    if not found:
        raise InputError(
            f"{repository} holds no TensorRT network: "
            "write one with utterly export --backend tensorrt"
        )
    target = Target()
    progress(target.name)
    for network in found:
        name = network.deployment.network
        if target.has_good_plan(network):
            progress(f"{name}: its plan is up to date")
            continue
        progress(f"{name}: building, which can take minutes")
        error = target.build(network, Path(repository))
        progress(f"{name}: its plan is in place, and within {error:.2%} of the bundle")


def _default_backend(repository: Path, bundles: list[Bundle]) -> Backend:
    """A forgotten option must not move a model that is being served to another back end."""
    last = {n.deployment.kind: n.deployment.backend for n in networks(repository)}
    for bundle in bundles:
        if (backend := last.get(bundle.kind, "python")) != "python":
            raise InputError(
                f"{repository} has its {bundle.kind} model on the {backend} back end: "
                f"give --backend {backend} to keep it there"
            )
    return "python"
