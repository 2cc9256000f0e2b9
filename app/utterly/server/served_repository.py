"""What a server needs of its repository, and which versions it has been seen to serve."""

import re
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import starmap
from pathlib import Path

from utterly.server.installation import Installation
from utterly_export.repository.changes import is_half_changed, locked
from utterly_export.repository.rollouts import roll_back, withdraw
from utterly_runtime.errors import BundleError, InputError, SetupError
from utterly_runtime.serving.layout import (
    CONFIG,
    PLAN,
    Version,
    front_folder,
    histories,
    networks,
    public_names,
)
from utterly_runtime.wire import front_name

_SECONDS_BETWEEN_LOOKS = 1


class ServedRepository:
    def __init__(self, path: Path, installation: Installation) -> None:
        if not any(path.glob(f"*/{CONFIG}")):
            raise InputError(f"{path} is not a model repository: write one with utterly export")
        if is_half_changed(path):
            with locked(path):  # which finishes an export that was killed
                pass
        self.path = path
        self._served: set[tuple[str, int]] = set()  # the versions that have taken over
        self._last_look = 0.0
        for history in histories(path).values():
            for version in _in_play(history):
                _check_servable(version.network, installation, path)

    def needed_models(self) -> set[str]:
        """A broken part stops nothing if no front calls it, or a running server did without it."""
        needed = {file.parent.name for file in self.path.glob(f"*/{CONFIG}")}
        needed -= {own.deployment.network for own in networks(self.path)}
        served = {name for name, _ in self._served}
        for name, history in histories(self.path).items():
            needed |= {own.deployment.network for own in _in_play(history)}
            if served and name not in served:
                needed -= _parts(history[-1])
        return needed

    def note_served(self, is_ready: Callable[[str, int], bool]) -> None:
        if time.monotonic() - self._last_look < _SECONDS_BETWEEN_LOOKS:
            return
        self._last_look = time.monotonic()
        with suppress(BundleError, OSError):  # an export is moving things
            for name, (*_, newest) in histories(self.path).items():
                own = newest.deployment
                fronts = (front_folder(self.path, each) for each in public_names(name, own.kind))
                models = [(own.network, 1), *((front.name, own.version) for front in fronts)]
                if (name, own.version) not in self._served and all(starmap(is_ready, models)):
                    self._served.add((name, own.version))

    def take_back_unserved(self, failed: Collection[str]) -> Iterator[str]:
        """A broken version leaves a running server on the last one, and so must a restart."""
        for name, (*earlier, newest) in histories(self.path).items():
            version = newest.deployment.version
            parts = set().union(*map(_parts, _in_play([*earlier, newest])))
            if earlier and (name, version) not in self._served and parts & set(failed):
                (withdraw if newest.is_on_trial else roll_back)(self.path, name)
                yield f"Rolled back version {version} of {name}, which has never loaded.\n"

    def advice(self, failed: Collection[str]) -> str:
        for name, (*earlier, newest) in histories(self.path).items():
            if earlier and _parts(newest) & set(failed):
                command = "withdraw" if newest.is_on_trial else "rollback"
                return f" (to serve the version before, run utterly {command} --name {name})"
        return ""


def _in_play(history: list[Version]) -> list[Version]:
    return history[-2 if history[-1].is_on_trial else -1 :]


def _parts(version: Version) -> set[str]:
    """The names of the models that a server loads for it."""
    own = version.deployment
    public = public_names(own.name, own.kind)
    return {own.network, *public, *map(front_name, public)}


def _check_servable(network: Version, installation: Installation, repository: Path) -> None:
    config = (network.path.parent / CONFIG).read_text(encoding="utf-8")
    for backend in re.findall(r'^backend: "(\w+)"', config, re.MULTILINE):
        if not installation.has_backend(backend):
            raise SetupError(
                f"{network.path.parent} needs the {backend} back end, which this Triton Server "
                "lacks: serve it in NVIDIA's image, or export with --backend python"
            )
        if backend == "tensorrt" and not (network.path / PLAN).exists():
            raise SetupError(f"{network.path} has no plan: run utterly build-plans {repository}")
