"""Adds a version to a model repository, in an order that is safe while a server watches it."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from utterly_export.repository import configs
from utterly_export.repository.options import ExportOptions
from utterly_runtime import bundle as bundle_format
from utterly_runtime.bundle import ONNX_FP32, ONNX_INT8, Bundle, Kind
from utterly_runtime.errors import InputError
from utterly_runtime.extras import require
from utterly_runtime.kinds import SomeKind, kind_of
from utterly_runtime.serving import layout
from utterly_runtime.serving.layout import FRONTS, Deployment, Graph, Version, networks


def export_repository(
    repository: Path, bundles: Sequence[Bundle], options: ExportOptions | None = None
) -> list[Version]:
    """Gives each bundle's new network. The repository is not changed until all are written."""
    options = options or ExportOptions()
    _check_folder(repository)
    _check_one_of_each_kind(bundles)
    deployments = [
        options.deployment(kind_of(b), _next_version(repository, b.kind)) for b in bundles
    ]
    with _staging(repository) as staged:
        for bundle, deployment in zip(bundles, deployments, strict=True):
            _write_network(staged / deployment.network, bundle, deployment, options)
            for name in FRONTS[bundle.kind]:
                _write_front(staged / name, bundle, deployment, options)
        if options.backend == "tensorrt":
            _build_plans_if_possible(staged, repository)
        for deployment in deployments:
            _publish(staged, repository, deployment)
            if options.keep:
                _retire(repository, deployment.kind, options.keep, staged)
    return [Version(repository / deployment.network / "1") for deployment in deployments]


def _check_folder(repository: Path) -> None:
    if repository.exists() and not repository.is_dir():
        raise InputError(f"{repository} is not a folder: choose another for the repository")
    if (repository / bundle_format.WEIGHTS).exists():
        raise InputError(f"{repository} is a bundle: choose another folder for the repository")


def _check_one_of_each_kind(bundles: Sequence[Bundle]) -> None:
    seen: dict[Kind, Bundle] = {}
    for bundle in bundles:
        if (first := seen.setdefault(bundle.kind, bundle)) is not bundle:
            raise InputError(
                f"{first.path} and {bundle.path} are both models for {bundle.kind}: "
                "a repository serves one of each kind"
            )


def _next_version(repository: Path, kind: Kind) -> int:
    versions = [n.deployment.version for n in networks(repository) if n.deployment.kind == kind]
    for model in (repository / name for name in FRONTS[kind]):
        ours = [int(file.parent.name) for file in model.glob(f"[0-9]*/{layout.DEPLOYMENT}")]
        if model.exists() and not ours:
            raise InputError(f"{model} was not exported by Utterly: choose another folder")
        versions += ours
    return max(versions, default=0) + 1


@contextmanager
def _staging(repository: Path) -> Iterator[Path]:
    """A folder on the repository's own volume, so that a model appears by one rename."""
    repository.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=repository, prefix=".export-"))
    # The server takes any folder in there for a model, so go outside, unless it is a mount point.
    with suppress(OSError):
        folder = folder.rename(repository.resolve().parent / folder.name)
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


def _write_front(
    model: Path, bundle: Bundle, deployment: Deployment, options: ExportOptions
) -> None:
    version = model / str(deployment.version)
    files = (name for name in bundle.files if name not in (ONNX_FP32, ONNX_INT8))
    _write_version(version, bundle, files, deployment)
    _write_python_model(version, model.name)
    _write_config(model, configs.front_config(model.name, kind_of(bundle), options))


def _write_network(
    model: Path, bundle: Bundle, deployment: Deployment, options: ExportOptions
) -> None:
    version, kind = model / "1", kind_of(bundle)
    _write_version(version, bundle, bundle.files, deployment)
    if deployment.graph:
        (version / layout.GRAPH).write_bytes(_graph(kind, deployment.graph))
    else:
        _write_python_model(version, f"{bundle.kind}_network")
    warmup = kind.served_binding(deployment).feed(kind.sample_batch()).inputs
    (model / configs.WARMUP).mkdir()
    for name, array in warmup.items():
        (model / configs.WARMUP / name).write_bytes(array.tobytes())
    _write_config(model, configs.network_config(kind, deployment, options, warmup))


def _write_version(
    version: Path, bundle: Bundle, files: Iterable[str], deployment: Deployment
) -> None:
    copy = version / layout.BUNDLE
    copy.mkdir(parents=True)
    for name in files:
        (copy / name).write_bytes(bundle.read(name))
    # The card goes along, for the credit that it gives to the data.
    for name in (bundle_format.CONFIG, bundle_format.MODEL_CARD):
        if (bundle.path / name).exists():
            shutil.copyfile(bundle.path / name, copy / name)
    content = msgspec.json.format(msgspec.json.encode(deployment))
    (version / layout.DEPLOYMENT).write_bytes(content + b"\n")


def _write_python_model(version: Path, shipped: str) -> None:
    shutil.copyfile(configs.shipped_model(shipped) / "1" / "model.py", version / "model.py")
    # A file in the cache's place: a server would see a new cache as a change, and load again.
    (version / "__pycache__").touch()


def _write_config(model: Path, config: configs.Config) -> None:
    (model / layout.CONFIG).write_text(configs.config_text(config), encoding="utf-8")


def _graph(kind: SomeKind, graph: Graph) -> bytes:
    require("onnx", extra="tensorrt", purpose="Writing a graph")
    from utterly_export.graphs import served_graph

    return served_graph(kind, graph)


def _build_plans_if_possible(staged: Path, repository: Path) -> None:
    from utterly_export import plans

    if plans.can_build():
        for network in networks(staged):
            plans.build_plan(network, cache_folder=repository)


def _publish(staged: Path, repository: Path, deployment: Deployment) -> None:
    """The network goes first, so that no front is ever without it.

    A front's config goes last. Before its version, it would have the server load the old version
    again under the new one's label names.
    """
    (staged / deployment.network).rename(repository / deployment.network)
    for name in FRONTS[deployment.kind]:
        new, served = staged / name, repository / name
        if not served.exists():
            new.rename(served)
            continue
        (new / str(deployment.version)).rename(served / str(deployment.version))
        if (new / layout.CONFIG).read_bytes() != (served / layout.CONFIG).read_bytes():
            (new / layout.CONFIG).replace(served / layout.CONFIG)


def _retire(repository: Path, kind: Kind, keep: int, trash: Path) -> None:
    of_kind = [network for network in networks(repository) if network.deployment.kind == kind]
    for network in of_kind[:-keep]:
        for name in FRONTS[kind]:
            version = repository / name / str(network.deployment.version)
            if version.exists():
                version.rename(trash / f"{name}.{version.name}")
        network.path.parent.rename(trash / network.path.parent.name)
