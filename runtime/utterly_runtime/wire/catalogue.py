"""What a repository or a server says of its models."""

from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from utterly_runtime.bundle import Kind

Role = Literal["live", "candidate", "shadow", "earlier"]


@dataclass(frozen=True)
class ServedVersion:
    version: int
    model: str  # the id of its bundle, which its results give
    role: Role
    share: float  # of the calls or tickets that name no version
    backend: str
    engine: str  # on a native back end, the precision
    labels: dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class ServedModel:
    name: str
    kind: Kind
    versions: tuple[ServedVersion, ...]  # the oldest first

    @property
    def live(self) -> ServedVersion:
        return next(version for version in self.versions if version.role == "live")

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return fields
