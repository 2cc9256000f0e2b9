"""Changes a repository whole or not at all, and for one process at a time.

All that is new is written aside first. One file then records the renames that publish it, and that
is the moment of the change: if its process is killed, whoever next takes the lock finishes them.
A server may look at any time, so the renames must come in an order that is safe to serve.
"""

import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import FileLock

from utterly_runtime.serving.layout import CONFIG, networks
from utterly_runtime.serving.locks import is_in_use

_LOCK, _JOURNAL, _STAGING = ".export.lock", ".export.json", ".export-"
# A server hangs if a folder goes just as it starts to load it (seen in 2.51). So it is first told
# not to, by a config, and any load that it has begun gets this long to open its files.
_SECONDS_BEFORE_REMOVING = 3


class _Journal(msgspec.Struct):
    staging: int
    put: list[str]  # by their paths in the repository
    removed: list[str]


class Changes:
    def __init__(self, repository: Path) -> None:
        self.repository = repository
        self._journal = _Journal(secrets.randbits(63), [], [])
        _write(repository, self._journal)
        inside, outside = _staging_places(repository, self._journal)
        inside.mkdir()
        # The server takes any folder in there for a model, so go outside, unless it is a mount.
        with suppress(OSError):
            inside = inside.rename(outside)
        self.staged = inside / "in"  # laid out as the repository is
        self.staged.mkdir()

    def put(self, path: Path) -> None:
        """Publishes a file or folder of `staged`. Only a file may take another's place."""
        self._journal.put.append(str(path.relative_to(self.staged)))

    def remove(self, path: Path) -> None:
        """A whole model, or a version that its model's config no longer loads."""
        self._journal.removed.append(str(path.relative_to(self.repository)))

    def commit(self) -> None:
        _write(self.repository, self._journal)


@contextmanager
def locked(repository: Path) -> Iterator[None]:
    with FileLock(repository / _LOCK):
        _finish(repository)
        yield


@contextmanager
def changing(repository: Path) -> Iterator[Changes]:
    """Inside `locked`. If the block raises, nothing changes."""
    try:
        changes = Changes(repository)
        yield changes
        is_served = any(map(is_in_use, networks(repository)))
        changes.commit()
        _finish(repository, _SECONDS_BEFORE_REMOVING * is_served)
    finally:
        _finish(repository)


def is_a_repository(folder: Path) -> bool:
    """It opens no model's file, so it needs no lock. No other folder should be left with one."""
    return any(folder.glob("*_network_v*")) or is_half_changed(folder)


def is_half_changed(repository: Path) -> bool:
    return bool((journal := _read(repository)) and journal.put + journal.removed)


def _finish(repository: Path, seconds_before_removing: float = 0) -> None:
    """What has been done already is skipped."""
    if not (journal := _read(repository)):
        return
    for staging in filter(Path.exists, _staging_places(repository, journal)):
        for name in journal.put:
            with suppress(FileNotFoundError):
                (staging / "in" / name).replace(repository / name)
        for name in journal.removed:
            (repository / name / CONFIG).unlink(missing_ok=True)
        time.sleep(seconds_before_removing if journal.removed else 0)
        for number, name in enumerate(journal.removed):
            with suppress(FileNotFoundError):
                (repository / name).replace(staging / str(number))
        shutil.rmtree(staging)
    (repository / _JOURNAL).unlink()


def _staging_places(repository: Path, journal: _Journal) -> tuple[Path, Path]:
    """On the repository's own volume, so that a model appears by one rename."""
    name = f"{_STAGING}{journal.staging:x}"
    return repository / name, repository.resolve().parent / name


def _read(repository: Path) -> _Journal | None:
    try:
        return msgspec.json.decode((repository / _JOURNAL).read_bytes(), type=_Journal)
    except FileNotFoundError:
        return None


def _write(repository: Path, journal: _Journal) -> None:
    draft = repository / f"{_JOURNAL}.new"
    draft.write_bytes(msgspec.json.encode(journal))
    draft.replace(repository / _JOURNAL)
