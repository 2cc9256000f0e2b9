"""Serves a repository, or the starter models, for as long as a `with` block lasts."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TextIO

from utterly.exporting import export
from utterly.loading import AnyPath
from utterly.server.options import ServerOptions
from utterly.server.supervisor import Server, running_server


def serve(
    repository: AnyPath | None = None,
    options: ServerOptions | None = None,
    *,
    echo: TextIO | None = None,
) -> AbstractContextManager[Server]:
    """Starts Triton Server, by default on free ports of this machine. `echo` is given its log."""
    return running_server(_starters if repository is None else Path(repository), options, echo=echo)


def _starters(scratch: Path) -> Path:
    export(None, scratch / "starters")
    return scratch / "starters"
