"""Writes the folders and configs of a version, where they wait to be published."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import msgspec

from utterly_export.repository import configs
from utterly_export.repository.changes import Changes
from utterly_export.repository.options import ExportOptions, options_of
from utterly_runtime import bundle as bundle_format
from utterly_runtime.bundle import ONNX_FP32, ONNX_INT8, Bundle
from utterly_runtime.extras import require
from utterly_runtime.kinds import SomeKind, kind_of
from utterly_runtime.serving import layout
from utterly_runtime.serving.layout import GATE, Deployment, Graph, Version, public_names
from utterly_runtime.stopping import nothing_to_unwind
from utterly_runtime.wire import front_name


def write_network(
    changes: Changes, bundle: Bundle, deployment: Deployment, options: ExportOptions
) -> None:
    model, kind = changes.staged / deployment.network, kind_of(bundle)
    _write_version(model / "1", bundle, bundle.files, deployment)
    if deployment.graph:
        (model / "1" / layout.GRAPH).write_bytes(_graph(kind, deployment.graph))
    else:
        _write_python_model(model / "1", f"{bundle.kind}_network")
    warmup = kind.served_binding(deployment).feed(kind.sample_batch()).inputs
    (model / configs.WARMUP).mkdir()
    for name, array in warmup.items():
        (model / configs.WARMUP / name).write_bytes(array.tobytes())
    instances, threads = options.instances or 1, options.threads
    _write_config(model, configs.network_config(kind, deployment, instances, threads, warmup))
    changes.put(model)


def write_fronts(changes: Changes, bundle: Bundle, deployment: Deployment) -> list[Path]:
    """Gives the version's folder in each front."""
    files = [name for name in bundle.files if name not in (ONNX_FP32, ONNX_INT8)]
    folders = []
    for name, shipped in _names(deployment):
        folders.append(changes.staged / front_name(name) / str(deployment.version))
        _write_version(folders[-1], bundle, files, deployment)
        _write_python_model(folders[-1], front_name(shipped))
        _publish(changes, folders[-1])
    return folders


def make_live(changes: Changes, version: Version, *, only: bool = False) -> None:
    """Writes the configs as that version of the repository had them."""
    instances = options_of(version).instances or 1
    write_configs(changes, kind_of(version.bundle), version.deployment, instances, only=only)


def write_configs(
    changes: Changes, kind: SomeKind, deployment: Deployment, instances: int, *, only: bool = False
) -> None:
    """Those that a model's versions share. With `only`, a server loads no later version.

    They go after the version itself, or a server would load the old one again under them.
    """
    version = deployment.version if only else None
    if not (changes.repository / GATE).exists() and not (changes.staged / GATE).exists():
        _write_python_model(changes.staged / GATE / "1", GATE)
        _write_config(changes.staged / GATE, configs.read_config(configs.shipped_model(GATE)))
        changes.put(changes.staged / GATE)
    for name, shipped in _names(deployment):
        front = configs.front_config(name, shipped, instances, deployment.max_queue, version)
        _publish(changes, _write_config(changes.staged / front_name(name), front))
        ensemble = changes.staged / name
        if not (changes.repository / name).exists():
            write_ensemble_version(ensemble / "1")
        _publish(changes, _write_config(ensemble, configs.ensemble_config(name, shipped, kind)))


def write_ensemble_version(folder: Path) -> Path:
    """An ensemble needs a version, and git and object stores keep no empty folder."""
    folder.mkdir(parents=True)
    (folder / "ensemble").touch()
    return folder


def write_json(file: Path, content: object) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(msgspec.json.format(msgspec.json.encode(content)) + b"\n")
    return file


def _names(deployment: Deployment) -> Iterable[tuple[str, str]]:
    """Each public name, with that of the shipped model that it follows."""
    kind = deployment.kind
    return zip(public_names(deployment.name, kind), public_names(kind, kind), strict=True)


def _publish(changes: Changes, path: Path) -> None:
    """A new model appears whole. A file that has not changed stays, as the server would reload."""
    served = changes.repository / path.relative_to(changes.staged)
    if not served.parent.exists():
        if path.name == layout.CONFIG:
            changes.put(path.parent)
    elif not (served.is_file() and served.read_bytes() == path.read_bytes()):
        changes.put(path)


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
    write_json(version / layout.DEPLOYMENT, deployment)


def _write_python_model(version: Path, shipped: str) -> None:
    version.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(configs.shipped_model(shipped) / "1" / "model.py", version / "model.py")
    # A file in the cache's place: a server would see a new cache as a change, and load again.
    (version / "__pycache__").touch()


def _write_config(model: Path, config: configs.Config) -> Path:
    model.mkdir(exist_ok=True)
    (model / layout.CONFIG).write_text(configs.config_text(config), encoding="utf-8")
    return model / layout.CONFIG


def _graph(kind: SomeKind, graph: Graph) -> bytes:
    require("onnx", extra="tensorrt", purpose="Writing a graph")
    from utterly_export.graphs import served_graph

    with nothing_to_unwind():  # the next change to the repository clears up
        return served_graph(kind, graph)
