"""Changes which of a model's versions serve. Each gives the model as it then is.

A version that is withdrawn or rolled back loses its fronts, so the server loads the one before.
Its network must answer until then, and goes with the model's next export.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from utterly_export.repository import folders
from utterly_export.repository.changes import Changes, changing, is_a_repository, locked
from utterly_export.repository.retiring import remove_fronts
from utterly_export.repository.upgrade import upgraded
from utterly_runtime.errors import BundleError, InputError, SetupError
from utterly_runtime.serving.catalogue import describe
from utterly_runtime.serving.checks import check_network_files
from utterly_runtime.serving.layout import (
    GATE,
    ROLLOUT,
    Rollout,
    Version,
    histories,
    networks,
    public_names,
)
from utterly_runtime.wire import front_name
from utterly_runtime.wire.catalogue import ServedModel

History = list[Version]


def list_models(repository: Path) -> list[ServedModel]:
    return list(map(_described, _histories(repository).values()))


def promote(repository: Path, name: str | None, share: float | None) -> ServedModel:
    """With a `share`, the candidate takes that much and stays one."""
    with _changing(repository, name, _has_candidate, "a candidate") as (changes, history):
        live, candidate = (version.deployment for version in history[-2:])
        rollout = Rollout(live.version, "candidate" if share else "promoted", share or 1.0)
        for public in public_names(candidate.name, candidate.kind):
            front = changes.staged / front_name(public) / str(candidate.version)
            changes.put(folders.write_json(front / ROLLOUT, rollout))
        if not share:
            folders.make_live(changes, history[-1])
    return _described(histories(repository)[live.name])


def withdraw(repository: Path, name: str | None) -> ServedModel:
    with _changing(repository, name, _has_candidate, "a candidate") as (changes, history):
        _go_back(changes, history)
    return _described(history[:-1])


def roll_back(repository: Path, name: str | None) -> ServedModel:
    lacked = "an earlier version to go back to"
    with _changing(repository, name, lambda own: len(own) > 1, lacked) as (changes, history):
        if _has_candidate(history):
            raise InputError("the newest version is still a candidate: run utterly withdraw")
        with suppress(SetupError):  # the key of a hashed model may be the server's alone
            check_network_files(history[-2].network)
        _go_back(changes, history)
    return _described(history[:-1])


def remove_model(repository: Path, name: str) -> None:
    with _changing(repository, name, bool, "a version") as (changes, history):
        for public in public_names(name, history[-1].deployment.kind):
            changes.remove(repository / public)
            changes.remove(repository / front_name(public))
        for network in networks(repository):
            if network.deployment.name == name:
                changes.remove(network.path.parent)
        if len(histories(repository)) == 1:
            changes.remove(repository / GATE)


def _described(history: History) -> ServedModel:
    """Without an earlier version that is damaged, as a server describes it."""
    return describe([*filter(_is_intact, history[:-1]), history[-1]])


def _is_intact(version: Version) -> bool:
    try:
        return bool(version.bundle)
    except BundleError:
        return False


def _has_candidate(history: History) -> bool:
    return history[-1].is_on_trial


def _go_back(changes: Changes, history: History) -> None:
    folders.make_live(changes, history[-2], only=True)
    remove_fronts(changes, history[-1].deployment)


def _histories(repository: Path) -> dict[str, History]:
    if not (found := histories(repository)):
        raise _no_model(repository)
    return found


def _no_model(repository: Path) -> InputError:
    return InputError(f"{repository} holds no model: write one with utterly export")


@contextmanager
def _changing(
    repository: Path, name: str | None, fits: Callable[[History], bool], lacked: str
) -> Iterator[tuple[Changes, History]]:
    """With no name, the model is the only one that `fits`."""
    if not is_a_repository(repository):
        raise _no_model(repository)
    with locked(repository):
        found = _histories(repository)
        if name is not None and name not in found:
            raise InputError(f"{repository} has no model {name!r}, only {', '.join(found)}")
        fitting = [own for own in found if name in (None, own) and fits(found[own])]
        if not fitting:
            subject = f"no model of {repository} has" if name is None else f"{name!r} does not have"
            raise InputError(f"{subject} {lacked}")
        if len(fitting) > 1:
            raise InputError(f"give --name, as several models have {lacked}: {', '.join(fitting)}")
        history = upgraded(repository, found[fitting[0]])
        with changing(repository) as changes:
            yield changes, history
