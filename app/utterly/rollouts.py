"""Lists a repository's models, and chooses which of their versions serve.

A server that runs on the repository follows within seconds. With no `name`, the model is the only
one that the change can apply to. Each change gives the model as it then is.
"""

from pathlib import Path

from utterly.loading import AnyPath
from utterly.options import check_share
from utterly_export.repository import rollouts
from utterly_runtime.wire.catalogue import ServedModel


def models(repository: AnyPath) -> list[ServedModel]:
    """Each model with its versions and their labels. `Client.models` asks a server."""
    return rollouts.list_models(Path(repository))


def promote(
    repository: AnyPath, name: str | None = None, *, share: float | None = None
) -> ServedModel:
    """Gives a candidate all new calls. With a `share`, it takes that much and stays a candidate."""
    check_share(share=share)
    return rollouts.promote(Path(repository), name, share)


def withdraw(repository: AnyPath, name: str | None = None) -> ServedModel:
    """Takes a candidate out."""
    return rollouts.withdraw(Path(repository), name)


def rollback(repository: AnyPath, name: str | None = None) -> ServedModel:
    """Goes back to the version before the live one, with its settings and its labels."""
    return rollouts.roll_back(Path(repository), name)


def remove(repository: AnyPath, name: str) -> None:
    """Deletes a model, with all its versions."""
    rollouts.remove_model(Path(repository), name)
