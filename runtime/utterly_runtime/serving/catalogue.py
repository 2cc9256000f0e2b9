"""Describes a model by the folders of its versions."""

from collections.abc import Sequence

from utterly_runtime.kinds import kind_of
from utterly_runtime.serving.layout import Version
from utterly_runtime.wire.catalogue import Role, ServedModel, ServedVersion


def describe(versions: Sequence[Version]) -> ServedModel:
    """The last of `versions` is the one that a server loads."""
    newest = versions[-1]
    roles: dict[int, tuple[Role, float]] = {newest.deployment.version: ("live", 1.0)}
    if (rollout := newest.rollout) and rollout.stage != "promoted":
        roles = {
            newest.deployment.version: (rollout.stage, rollout.share),
            rollout.previous: ("live", 1 - rollout.share),
        }
    described = (
        _describe(version, *roles.get(version.deployment.version, ("earlier", 0.0)))
        for version in versions
    )
    return ServedModel(newest.deployment.name, newest.deployment.kind, tuple(described))


def _describe(version: Version, role: Role, share: float) -> ServedVersion:
    own = version.deployment
    engine = own.engine.name if own.engine else own.graph.precision if own.graph else ""
    labels = kind_of(version.bundle).label_names
    return ServedVersion(own.version, version.bundle.id, role, share, own.backend, engine, labels)
