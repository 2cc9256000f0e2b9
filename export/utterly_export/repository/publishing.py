"""Adds a version of a model to a repository, while a server may be watching it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from utterly_export.repository import folders
from utterly_export.repository.changes import Changes, changing, is_a_repository, locked
from utterly_export.repository.options import ExportOptions, options_of, stored_kind
from utterly_export.repository.retiring import retire
from utterly_export.repository.upgrade import upgraded
from utterly_runtime import bundle as bundle_format
from utterly_runtime.bundle import Bundle, Kind
from utterly_runtime.disk import naming
from utterly_runtime.errors import InputError, SetupError
from utterly_runtime.kinds import kind_of
from utterly_runtime.probe import check_probe
from utterly_runtime.serving.checks import check_network_files
from utterly_runtime.serving.layout import (
    CONFIG,
    ROLLOUT,
    Deployment,
    Rollout,
    Version,
    histories,
    networks,
    public_names,
)
from utterly_runtime.wire import CALLS, TICKETS, check_name, front_name

_MOST_LABELS_NAMED = 5


def export_repository(
    repository: Path, bundles: Sequence[Bundle], options: ExportOptions | None = None
) -> list[Version]:
    """Gives each bundle's new network. The repository gets all of them, or none."""
    options = options or ExportOptions()
    named = _by_name(bundles, options.name)
    _check_folder(repository)
    for name, bundle in named.items():
        if not is_a_repository(repository):  # a refused export leaves no folder and no lock
            _plan(repository, name, bundle, options)
        _check_bundle(bundle)
    repository.mkdir(parents=True, exist_ok=True)
    with naming(repository), locked(repository):
        plans = [(own, *_plan(repository, name, own, options)) for name, own in named.items()]
        for name, history in histories(repository).items():
            if name in named:
                upgraded(repository, history)
        with changing(repository) as changes:
            for plan in plans:
                _stage(changes, *plan)
            _build_plans_if_possible(changes)
    return [Version(repository / deployment.network / "1") for _, deployment, _ in plans]


def _by_name(bundles: Sequence[Bundle], name: str | None) -> dict[str, Bundle]:
    if name is not None and len(bundles) > 1:
        raise InputError("--name is one model's: export one bundle with it")
    named: dict[str, Bundle] = {}
    for bundle in bundles:
        if (first := named.setdefault(bundle.kind if name is None else name, bundle)) is not bundle:
            raise InputError(
                f"{first.path} and {bundle.path} are both models for {bundle.kind}: "
                "export each by itself, with a --name of its own"
            )
    return named


def _check_folder(repository: Path) -> None:
    if repository.exists() and not repository.is_dir():
        raise InputError(f"{repository} is not a folder: choose another for the repository")
    if (repository / bundle_format.WEIGHTS).exists():
        raise InputError(f"{repository} is a bundle: choose another folder for the repository")
    if (repository / CONFIG).exists():
        raise InputError(f"{repository} is one model of a repository: name the folder above it")


def _check_bundle(bundle: Bundle) -> None:
    kind = kind_of(bundle)
    kind.check_parts()
    # A hashed ticket model needs its key, which only the server may have. The probe runs there too.
    with suppress(SetupError):
        check_probe(kind.model(kind.onnx_engine(threads=1)))


def _plan(
    repository: Path, name: str, bundle: Bundle, asked: ExportOptions
) -> tuple[Deployment, ExportOptions]:
    """Refuses what would harm the repository, and settles the options."""
    found = histories(repository)
    if found and asked.only_new:
        raise InputError(
            f"{repository} has models, and the starters only fill a new repository: "
            "name a bundle to export"
        )
    history = found.get(name, [])
    _check_name(repository, name, bundle.kind, history)
    if history:
        _check_no_candidate(history[-1])
        if not asked.drop_labels:
            _check_labels_kept(history[-1], bundle)
    elif asked.candidate is not None:
        raise InputError(f"{repository} has no model {name!r} for a candidate to run beside")
    options = asked.after(options_of(history[-1])) if history and not asked.reset else asked
    used = [own.deployment.version for own in networks(repository) if own.deployment.name == name]
    deployment = options.deployment(kind_of(bundle), max(used, default=0) + 1)
    return replace(deployment, name=name), options


def _check_name(repository: Path, name: str, kind: Kind, history: Sequence[Version]) -> None:
    check_name(name)
    if re.search(r"^utterly_|_(live|front)$|_network_v", name):
        raise InputError(f"the name {name!r} could clash with the parts of another model")
    has = history[-1].deployment.kind if history else name if name in (CALLS, TICKETS) else kind
    if has != kind:
        raise InputError(f"the name {name!r} is for a model of {has}: choose another --name")
    for public in () if history else public_names(name, kind):
        for folder in (repository / public, repository / front_name(public)):
            if folder.exists():
                raise InputError(f"{folder} was not exported by Utterly: choose another --name")


def _check_no_candidate(last: Version) -> None:
    if last.is_on_trial:
        raise InputError(
            f"version {last.deployment.version} of {last.deployment.name!r} is still a candidate: "
            "run utterly promote or utterly withdraw first"
        )


def _check_labels_kept(last: Version, bundle: Bundle) -> None:
    name, labels = last.deployment.name, kind_of(bundle).label_names
    dropped = [
        label
        for level, names in stored_kind(last).label_names.items()
        for label in sorted(set(names) - set(labels[level]))
    ]
    if dropped:
        more = len(dropped) - _MOST_LABELS_NAMED
        listed = ", ".join(dropped[:_MOST_LABELS_NAMED]) + (f" and {more} more" if more > 0 else "")
        raise InputError(
            f"{bundle.path} lacks labels that callers of {name!r} may rely on ({listed}): "
            "give it a --name of its own, or allow this with --drop-labels"
        )


def _stage(
    changes: Changes, bundle: Bundle, deployment: Deployment, options: ExportOptions
) -> None:
    """The network goes first, so that no front is ever without it."""
    history = histories(changes.repository).get(deployment.name, [])
    folders.write_network(changes, bundle, deployment, options)
    with suppress(SetupError):
        check_network_files(Version(changes.staged / deployment.network / "1"))
    fronts = folders.write_fronts(changes, bundle, deployment)
    if options.candidate is None:
        folders.write_configs(changes, kind_of(bundle), deployment, options.instances or 1)
    else:
        share, previous = options.candidate, history[-1].deployment.version
        rollout = Rollout(previous, "candidate" if share else "shadow", share)
        for front in fronts:
            folders.write_json(front / ROLLOUT, rollout)
        folders.make_live(changes, history[-1])
    kept = history[1 - options.keep :] if options.keep else history
    retire(changes, deployment.name, {version.deployment.version for version in kept})


def _build_plans_if_possible(changes: Changes) -> None:
    for network in networks(changes.staged):
        if network.deployment.backend == "tensorrt":
            from utterly_export import plans

            if plans.can_build():
                plans.build_plan(network, cache_folder=changes.repository)
