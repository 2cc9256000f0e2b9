"""The folders of an exported model repository.

    calls/3/, calls_live/3/         version 3 of the front models, which clients call
    calls_network_v3_1f2e3d4c/1/    the network that those two call, and no other version does

All versions of a model share one config, so a network cannot be a version of the one before it:
its tensors or its back end may differ. Each is a model of its own, and is never written again.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec

from utterly_runtime.bundle import Bundle, Kind
from utterly_runtime.engines.interface import BatchLimits, Precision
from utterly_runtime.errors import BundleError
from utterly_runtime.wire import Limits

CONFIG = "config.pbtxt"
DEPLOYMENT = "serving.json"
BUNDLE = "bundle"
GRAPH = "model.onnx"
PLAN = "model.plan"

FRONTS: dict[Kind, tuple[str, ...]] = {"calls": ("calls", "calls_live"), "tickets": ("tickets",)}

Backend = Literal["python", "onnx", "tensorrt"]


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

    @property
    def network(self) -> str:
        return f"{self.kind}_network_v{self.version}_{self.fingerprint[:8]}"


@dataclass(frozen=True)
class Version:
    """A numbered folder of a front model or of a network."""

    path: Path

    @cached_property
    def deployment(self) -> Deployment:
        file = self.path / DEPLOYMENT
        try:
            return msgspec.json.decode(file.read_bytes(), type=Deployment)
        except (OSError, msgspec.DecodeError, UnicodeDecodeError) as error:
            raise BundleError(f"damaged repository: {file}: {error}") from None

    @cached_property
    def bundle(self) -> Bundle:
        bundle = Bundle(self.path / BUNDLE)
        if bundle.fingerprint != self.deployment.fingerprint:
            raise BundleError(f"{bundle.path} is not the bundle that was exported: export again")
        return bundle


def networks(repository: Path) -> list[Version]:
    """Every exported network, by kind and then oldest first."""
    found = [Version(file.parent) for file in repository.glob(f"*_network_v*/1/{DEPLOYMENT}")]
    return sorted(found, key=lambda network: (network.deployment.kind, network.deployment.version))
