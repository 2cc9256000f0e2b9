"""From bundles to a model repository for Triton Server."""

from collections.abc import Callable
from pathlib import Path
from typing import get_args

from utterly.loading import AnyPath
from utterly.options import check_at_least, check_choice, check_share, refuse
from utterly.output import check_is_no_url
from utterly.reading import Files, bundles_in
from utterly.terminal import note
from utterly_export.plans.target import Target
from utterly_export.repository import ExportOptions, export_repository
from utterly_runtime.engines.interface import Precision
from utterly_runtime.engines.names import ENGINES
from utterly_runtime.errors import InputError
from utterly_runtime.serving.layout import Backend, Version, networks


def export(
    bundles: Files | None,
    repository: AnyPath,
    *,
    name: str | None = None,
    candidate: float | None = None,
    shadow: bool = False,
    drop_labels: bool = False,
    reset: bool = False,
    keep: int | None = None,
    backend: Backend | None = None,
    engine: str | None = None,
    precision: Precision | None = None,
    threads: int | None = None,
    batch_tokens: int | None = None,
    plugins: bool | None = None,
    instances: int | None = None,
    max_queue: int | None = None,
    max_bytes: int | None = None,
    max_utterances: int | None = None,
    max_tokens: int | None = None,
    max_scores: int | None = None,
) -> list[Version]:
    """Adds models, or new versions of them, to a repository. Returns the networks that it wrote.

    `bundles` is one bundle, or one of each kind. None stands for the starter models.
    `candidate` is the share of the calls that the version takes until it is promoted, as in 0.1.
    A setting that is None stays as the model's last version had it, unless `reset` is true.
    """
    check_is_no_url(Path(repository))
    check_choice("back end", backend or "python", get_args(Backend))
    check_choice("engine", engine or "auto", ENGINES)
    check_choice("precision", precision or "fp32", get_args(Precision))
    check_share(candidate=candidate)
    if shadow:
        refuse("does not go with --shadow, which answers no call", candidate=candidate)
    check_at_least(2, keep=keep)  # a running server needs the last version until it has this one
    check_at_least(1, threads=threads, batch_tokens=batch_tokens, instances=instances)
    check_at_least(1, max_queue=max_queue, max_bytes=max_bytes, max_scores=max_scores)
    check_at_least(1, max_utterances=max_utterances, max_tokens=max_tokens)
    limits = {"bytes": max_bytes, "utterances": max_utterances}
    limits |= {"tokens": max_tokens, "scores": max_scores}
    options = ExportOptions(
        backend=backend,
        engine=engine,
        threads=threads,
        precision=precision,
        batch_tokens=batch_tokens,
        plugins=plugins,
        instances=instances,
        max_queue=max_queue,
        limits={measure: limit for measure, limit in limits.items() if limit},
        name=name,
        candidate=0.0 if shadow else candidate,
        keep=keep,
        reset=reset,
        drop_labels=drop_labels,
        only_new=bundles is None,
    )
    return export_repository(Path(repository), bundles_in(bundles), options)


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
