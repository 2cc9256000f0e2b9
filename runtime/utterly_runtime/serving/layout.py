"""The folders of an exported model repository, here for a call model with the name `sales`.

    sales/, sales_live/                   ensembles of the gate and a front, for any client
    utterly_gate/                         reads each request alone, for all models
    sales_front/3/, sales_live_front/3/   version 3 of the fronts, which batch; the newest is loaded
    sales_network_v3_1f2e3d4c/1/          the network of that version, and of no other

All versions of a model share one config, so a network cannot be a version of the one before it:
its tensors or its back end may differ. Each is a model of its own, and is never written again.

An older repository has no gate and no ensembles, and its fronts have the public names.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from utterly_runtime.bundle import Bundle, Kind
from utterly_runtime.engines.interface import BatchLimits, Precision
from utterly_runtime.errors import BundleError
from utterly_runtime.wire import Limits, front_name, live_name

CONFIG = "config.pbtxt"
DEPLOYMENT = "serving.json"
ROLLOUT = "rollout.json"
BUNDLE = "bundle"
GRAPH = "model.onnx"
PLAN = "model.plan"
GATE = "utterly_gate"

Backend = Literal["python", "onnx", "tensorrt"]
_Stored = TypeVar("_Stored")


@dataclass(frozen=True)
class EngineChoice:
    """The arguments that a Python network opens its engine with, on the machine that serves it."""

    name: str
    threads: int | None
    heads: bool = False  # whether a call network gives logits, and not only pooled features


class Graph(msgspec.Struct, frozen=True, rename={"batch_limits": "budget"}):
    """What a network on a native back end was exported for."""

    precision: Precision
    batch_limits: BatchLimits
    plugins: bool = False
    heads: bool = False  # as in EngineChoice


@dataclass(frozen=True)
class Deployment:
    """One export of one bundle. Its fronts and its network each hold a copy."""

    kind: Kind
    version: int
    fingerprint: str  # of the bundle
    backend: Backend
    limits: Limits
    engine: EngineChoice | None = None  # on the Python back end
    graph: Graph | None = None  # on the others
    name: str = ""  # in an older repository, a model has its kind's
    max_queue: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", self.name or self.kind)

    @property
    def network(self) -> str:
        return f"{self.name}_network_v{self.version}_{self.fingerprint[:8]}"


@dataclass(frozen=True)
class Rollout:
    """How a version that came as a candidate shares the traffic with the one before it."""

    previous: int
    stage: Literal["candidate", "shadow", "promoted"]
    share: float  # of new calls. Once it is promoted, the previous only finishes its live calls.


@dataclass(frozen=True)
class Version:
    """A numbered folder of a front model or of a network."""

    path: Path

    @cached_property
    def deployment(self) -> Deployment:
        return self._read(DEPLOYMENT, Deployment)

    @cached_property
    def rollout(self) -> Rollout | None:
        return self._read(ROLLOUT, Rollout) if (self.path / ROLLOUT).exists() else None

    @property
    def is_on_trial(self) -> bool:
        return self.rollout is not None and self.rollout.stage != "promoted"

    @cached_property
    def bundle(self) -> Bundle:
        bundle = Bundle(self.path / BUNDLE)
        if bundle.fingerprint != self.deployment.fingerprint:
            raise BundleError(f"{bundle.path} is not the bundle that was exported: export again")
        return bundle

    @property
    def network(self) -> "Version":
        return Version(self.path.parents[1] / self.deployment.network / "1")

    def _read(self, name: str, schema: type[_Stored]) -> _Stored:
        try:
            return msgspec.json.decode((self.path / name).read_bytes(), type=schema)
        except (OSError, msgspec.DecodeError, UnicodeDecodeError) as error:
            raise BundleError(f"damaged repository: {self.path / name}: {error}") from None


def public_names(name: str, kind: Kind) -> tuple[str, ...]:
    return (name, live_name(name)) if kind == "calls" else (name,)


def front_folder(repository: Path, public_name: str) -> Path:
    folder = repository / front_name(public_name)
    return folder if folder.exists() else repository / public_name


def versions_in(front: Path) -> list[Version]:
    """The oldest first."""
    folders = (file.parent for file in front.glob(f"*/{DEPLOYMENT}"))
    numbered = {int(folder.name): folder for folder in folders if folder.name.isdecimal()}
    return [Version(numbered[number]) for number in sorted(numbered)]


def networks(repository: Path) -> list[Version]:
    """Every exported network, by name and then oldest first."""
    found = [Version(file.parent) for file in repository.glob(f"*_network_v*/1/{DEPLOYMENT}")]
    return sorted(found, key=lambda network: (network.deployment.name, network.deployment.version))


def histories(repository: Path) -> dict[str, list[Version]]:
    """Each model's versions, as its first front has them."""
    names = dict.fromkeys(network.deployment.name for network in networks(repository))
    return {name: own for name in names if (own := versions_in(front_folder(repository, name)))}
