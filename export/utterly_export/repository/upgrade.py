"""Puts the gate before the fronts of an older repository, which callers reached directly."""

import shutil
from dataclasses import replace
from pathlib import Path

from utterly_export.repository import folders
from utterly_export.repository.changes import changing
from utterly_export.repository.configs import read_config
from utterly_export.repository.options import options_of
from utterly_runtime.kinds import kind_of
from utterly_runtime.serving.layout import DEPLOYMENT, Version, public_names, versions_in
from utterly_runtime.wire import front_name


def upgraded(repository: Path, history: list[Version]) -> list[Version]:
    """The same versions, in the layout of today. A server that is running swaps to it."""
    newest = history[-1].deployment
    if history[-1].path.parent.name != newest.name:
        return history
    queue = read_config(repository / newest.name).dynamic_batching.default_queue_policy
    names = public_names(newest.name, newest.kind)
    with changing(repository) as changes:
        old = [version for name in names for version in versions_in(repository / name)]
        for version in old:
            copy = changes.staged / front_name(version.path.parent.name) / version.path.name
            shutil.copytree(version.path, copy)
            deployment = replace(version.deployment, max_queue=queue.max_queue_size)
            folders.write_json(copy / DEPLOYMENT, deployment)
        live = replace(newest, max_queue=queue.max_queue_size)
        instances = options_of(history[-1]).instances or 1
        folders.write_configs(changes, kind_of(history[-1].bundle), live, instances)
        for name in names:
            after_the_old = changes.staged / name / str(newest.version + 1)
            changes.put(folders.write_ensemble_version(after_the_old))
        for version in old:
            changes.remove(version.path)
    return versions_in(repository / front_name(newest.name))
