"""Where downloads and trials are kept, and which path a failed write was to."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CACHE_VARIABLE = "UTTERLY_CACHE"


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(os.environ.get(CACHE_VARIABLE) or Path(home, "utterly"))


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """A write that fails, as on a full disk, does not say which file it was."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = str(path)
        raise


def raise_if_full(error: BaseException | None, path: str | Path) -> None:
    """For a library's error, which may have a full disk behind it."""
    while error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(error.errno, error.strerror, str(path)) from None
        error = error.__context__
