"""Takes versions out of a repository."""

from collections.abc import Collection

from utterly_export.repository.changes import Changes
from utterly_runtime.serving.layout import Deployment, front_folder, networks, public_names
from utterly_runtime.serving.locks import is_in_use


def retire(changes: Changes, name: str, kept: Collection[int]) -> None:
    """Deletes a model's other versions, but for any that a server still answers with."""
    for network in networks(changes.repository):
        deployment = network.deployment
        if deployment.name == name and deployment.version not in kept and not is_in_use(network):
            remove_fronts(changes, deployment)
            changes.remove(network.path.parent)


def remove_fronts(changes: Changes, deployment: Deployment) -> None:
    for name in public_names(deployment.name, deployment.kind):
        changes.remove(front_folder(changes.repository, name) / str(deployment.version))
