"""Serves a repository, or the starter models, for as long as a `with` block lasts."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

from utterly.exporting import export
from utterly.loading import AnyPath
from utterly.server.options import ServerOptions
from utterly.server.process import Server, running_server


@contextmanager
def serve(
    repository: AnyPath | None = None,
    options: ServerOptions | None = None,
    *,
    echo: TextIO | None = None,
) -> Iterator[Server]:
    """Starts Triton Server, by default on free ports of this machine. `echo` is given its log."""
    with ExitStack() as held:
        if repository is None:
            folder = held.enter_context(tempfile.TemporaryDirectory(prefix="utterly-starters-"))
            export(None, repository := Path(folder, "models"))
        options = options or ServerOptions()
        yield held.enter_context(running_server(Path(repository), options, echo=echo))
