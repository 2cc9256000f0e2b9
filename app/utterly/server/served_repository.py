"""What a server needs of its repository, and which versions it has been seen to serve."""

import re
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

from utterly.server.installation import Installation
from utterly_export.repository.changes import is_half_changed, locked
from utterly_export.repository.rollouts import take_back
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

_SECONDS_BETWEEN_LOOKS = 1


class ServedRepository:
    def __init__(self, path: Path, installation: Installation) -> None:
        if not any(path.glob(f"*/{CONFIG}")):
            raise InputError(f"{path} is not a model repository: write one with utterly export")
        if is_half_changed(path):
            with locked(path):  # which finishes an export that was killed
                pass
        self.path = path
        self._served: dict[str, int] = {}  # each model's newest version that has taken over
        self._last_look = 0.0
        for network in self._needed_networks():
            _check_servable(network, installation, path)

    def needed_models(self) -> list[str]:
        """All but the networks that no front calls, of which a broken one must stop nothing."""
        idle = {own.deployment.network for own in networks(self.path)}
        idle -= {own.deployment.network for own in self._needed_networks()}
        return [
            file.parent.name
            for file in self.path.glob(f"*/{CONFIG}")
            if file.parent.name not in idle
        ]

    def note_served(self, is_ready: Callable[[str, int], bool]) -> None:
        if time.monotonic() - self._last_look < _SECONDS_BETWEEN_LOOKS:
            return
        self._last_look = time.monotonic()
        with suppress(BundleError, OSError):  # an export is moving things
            for name, (*_, newest) in histories(self.path).items():
                version, publics = (
                    newest.deployment.version,
                    public_names(name, newest.deployment.kind),
                )
                fronts = (front_folder(self.path, public).name for public in publics)
                if self._served.get(name) != version and all(is_ready(f, version) for f in fronts):
                    self._served[name] = version

    def take_back_unserved(self, failed: Collection[str]) -> Iterator[str]:
        """A broken version leaves a running server on the last one, and so must a restart.

        `failed` is empty if a process crashed, which may have been any version's. The network of
        one that has been rolled back is loaded too.
        """
        for name, history in histories(self.path).items():
            newest = history[-1].deployment
            if not failed or {newest.network, *public_names(name, newest.kind)} & set(failed):
                last_good = self._served.get(name, newest.version)
                later = [own for own in networks(self.path) if own.deployment.name == name]
                if later[-1].deployment.version > last_good:
                    for version in take_back(self.path, name, last_good):
                        yield f"Deleted version {version} of {name}, to go on with {last_good}.\n"

    def _needed_networks(self) -> list[Version]:
        return [
            version.network
            for history in histories(self.path).values()
            for version in history[-2 if history[-1].is_on_trial else -1 :]
        ]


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
