"""Puts the gate before the fronts of an older repository, which callers reached directly."""

import shutil
from dataclasses import replace
from pathlib import Path

from utterly_export.repository import folders
from utterly_export.repository.changes import changing
from utterly_export.repository.options import is_in_older_layout, options_of, stored_kind
from utterly_runtime.serving.layout import DEPLOYMENT, Version, public_names, versions_in
from utterly_runtime.wire import front_name


def upgraded(repository: Path, history: list[Version]) -> list[Version]:
    """The same versions, in the layout of today. A server that is running swaps to it."""
    if not is_in_older_layout(history[-1]):
        return history
    newest, options = history[-1].deployment, options_of(history[-1])
    names = public_names(newest.name, newest.kind)
    with changing(repository) as changes:
        old = [version for name in names for version in versions_in(repository / name)]
        for version in old:
            copy = changes.staged / front_name(version.path.parent.name) / version.path.name
            shutil.copytree(version.path, copy)
            deployment = replace(version.deployment, max_queue=options.max_queue)
            folders.write_json(copy / DEPLOYMENT, deployment)
        live = replace(newest, max_queue=options.max_queue)
        folders.write_configs(changes, stored_kind(history[-1]), live, options.instances or 1)
        for name in names:
            after_the_old = changes.staged / name / str(newest.version + 1)
            changes.put(folders.write_ensemble_version(after_the_old))
        for version in old:
            changes.remove(version.path)
    return versions_in(repository / front_name(newest.name))
