"""Where results go: a stream, or a file that appears only once it is whole.

A file is no more readable than the inputs that it was made from, and is never one of them.
"""

import io
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TextIO

from utterly_readers.files import STDIN
from utterly_readers.folders import File, is_read_from_folder, walk
from utterly_runtime.bundle import Bundle
from utterly_runtime.disk import naming
from utterly_runtime.errors import InputError
from utterly_runtime.stopping import scratch_folder

STDOUT = Path("-")
REPORT_SUFFIXES = (".html", ".htm")

_OWNER, _GROUP, _OTHERS = stat.S_IRWXU, stat.S_IRWXG, stat.S_IRWXO


def is_a_stream(path: Path | None) -> bool:
    """Standard output, a pipe or a device, none of which can be replaced."""
    return (
        path is None or path == STDOUT or (path.exists() and not (path.is_file() or path.is_dir()))
    )


def is_a_report(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in REPORT_SUFFIXES


def check_output(path: Path | None, inputs: Iterable[Path]) -> None:
    """Call it before the work. The shell may have sent standard output to a file, too."""
    if path is None or path == STDOUT:
        with suppress(OSError):  # that file's folder may be closed to us
            _check_is_no_input(Path("/dev/stdout"), inputs, "standard output")
    elif path.is_dir():
        raise InputError(f"{path} is a folder: name a file for the output")
    else:
        check_is_no_url(path)
        _check_is_no_input(path, inputs, str(path))
        if not (is_a_stream(path) or path.resolve().parent.is_dir()):
            raise InputError(f"cannot write {path}: there is no folder {path.parent}")


def check_is_no_url(path: Path) -> None:
    """As a path, `s3://models/support` would make a folder with the name `s3:`."""
    if path.parts and re.fullmatch(r"[a-z][\w+-]+:", path.parts[0]):
        raise InputError("the output is a URL: write it to a local path, and upload it from there")


def _check_is_no_input(path: Path, inputs: Iterable[Path], name: str) -> None:
    for source in () if is_a_stream(path) else inputs:
        if source != STDIN and source.is_dir() and is_read_from_folder(path, source):
            raise InputError(f"{name} is in {source}, so it is also an input: write it elsewhere")
        if path.exists() and _is_same_file(path, source):
            raise InputError(f"{name} is also an input: choose another file for the output")


def bundle_files(bundle: Bundle) -> list[Path]:
    """These are inputs too, for `check_output`."""
    return list(bundle.path.glob("*"))


@contextmanager
def open_output(path: Path | None, inputs: Iterable[Path]) -> Iterator[TextIO]:
    """Standard output, or a file that appears only once it is whole. Both take UTF-8."""
    if path is None or path == STDOUT:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        yield sys.stdout
    elif is_a_stream(path):
        with path.open("w", encoding="utf-8", newline="") as stream:
            yield stream
    else:
        with staged_output(path, inputs) as staged, staged.open("w", encoding="utf-8") as file:
            yield file


@contextmanager
def staged_output(path: Path, inputs: Iterable[Path]) -> Iterator[Path]:
    """A name to write to, in a folder that only its owner can open. It then becomes `path`."""
    check_output(path, inputs := list(inputs))
    with naming(path), scratch_folder(path.resolve().parent) as scratch:
        yield (staged := scratch / path.name)
        put_in_place(staged, path, inputs)


def put_in_place(staged: Path, path: Path, inputs: Iterable[Path]) -> None:
    """With no `inputs`, as for records in memory, only its owner may read it."""
    target = path.resolve()
    usual = (target if target.exists() else staged).stat().st_mode
    staged.chmod(usual & _readers(inputs, target, staged.stat().st_gid))
    staged.replace(target)


def _readers(inputs: Iterable[Path], target: Path, group: int) -> int:
    """The bits of those who can read every input, through any folder that `target` is not in."""

    def allowed(status: os.stat_result, by_group: int, by_others: int) -> int:
        if status.st_mode & by_others:
            return _OWNER | _GROUP | _OTHERS
        return _OWNER | (_GROUP if status.st_mode & by_group and status.st_gid == group else 0)

    @lru_cache(64)
    def through(folder: Path) -> int:
        if target.is_relative_to(folder):
            return ~0
        return allowed(folder.stat(), stat.S_IXGRP, stat.S_IXOTH) & through(folder.parent)

    bits = 0
    for path in (file.path for file in walk(inputs) if isinstance(file, File)):
        own = _OWNER
        with suppress(OSError):  # an input that has gone tells nothing
            if path != STDIN and path.is_file():
                own = allowed(path.stat(), stat.S_IRGRP, stat.S_IROTH)
                own &= through(path.resolve().parent)
        if (bits := own & (bits or own)) == _OWNER:
            break
    return bits or _OWNER


def _is_same_file(path: Path, source: Path) -> bool:
    if source == STDIN:
        return os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
    return source.exists() and path.samefile(source)
