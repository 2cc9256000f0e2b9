"""Changes a repository whole or not at all, and for one process at a time.

All that is new is written aside first. One file then records the renames that publish it, and that
is the moment of the change: if its process is killed, whoever next takes the lock finishes them.
A server may look at any time, so the renames must come in an order that is safe to serve.
"""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec
from filelock import FileLock

_LOCK, _JOURNAL, _STAGING = ".export.lock", ".export.json", ".export-"


class _Journal(msgspec.Struct):
    staging: int
    renames: list[tuple[Literal["in", "out"], str]]  # by their paths in the repository


class Changes:
    def __init__(self, repository: Path) -> None:
        self.repository = repository
        self._journal = _Journal(secrets.randbits(63), [])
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
        self._journal.renames.append(("in", str(path.relative_to(self.staged))))

    def remove(self, path: Path) -> None:
        self._journal.renames.append(("out", str(path.relative_to(self.repository))))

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
        changes.commit()
    finally:
        try:
            _finish(repository)
        except KeyboardInterrupt:
            _finish(repository)
            raise


def is_half_changed(repository: Path) -> bool:
    return bool((journal := _read(repository)) and journal.renames)


def _finish(repository: Path) -> None:
    if not (journal := _read(repository)):
        return
    for staging in filter(Path.exists, _staging_places(repository, journal)):
        for number, (direction, name) in enumerate(journal.renames):
            source, target = staging / "in" / name, repository / name
            if direction == "out":
                source, target = target, staging / str(number)
            with suppress(FileNotFoundError):  # it has been done
                source.replace(target)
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
