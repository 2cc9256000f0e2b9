"""Finds the files to read among the paths that a user gave."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from utterly_readers.files import STDIN, format_suffix
from utterly_readers.spool import Spool
from utterly_runtime.errors import InputError

# No suffix is how Firehose and Thunderbird name their files.
_SUFFIXES = {"", ".json", ".jsonl", ".ndjson", ".vcon", ".csv", ".tsv", ".xlsx", ".xlsm"} | {
    *(".parquet", ".vtt", ".srt", ".txt", ".eml", ".mbox", ".mbx")
}
UNFINISHED_SUFFIX = ".partial"  # of the folder in which an output grows
_HIDDEN = (".", "~$", "_SUCCESS", "__MACOSX")


class File(NamedTuple):
    path: Path
    name: str | None  # its path in the folder given, less the suffix; None for standard input


def is_read_in_a_folder(path: Path | str) -> bool:
    return format_suffix(path) in _SUFFIXES


def is_read_from_folder(path: Path, folder: Path) -> bool:
    """Whether a file that is or will be at `path` is among those that `folder` stands for."""
    folder = folder.resolve()
    return any(
        is_read_in_a_folder(own) and not any(map(_is_hidden, own.relative_to(folder).parts))
        for own in (path.resolve(), path.parent.resolve() / path.name)
        if own.is_relative_to(folder)
    )


def check_paths(paths: Iterable[Path]) -> None:
    """A mistyped name stops a command before it starts its work."""
    for path in paths:
        if path != STDIN and not path.exists():
            raise InputError(f"{path}: No such file or folder")


def walk(
    paths: Iterable[Path], passed_over: Callable[[Path], None] = lambda path: None
) -> Iterator[File | InputError]:
    """In the order given, and by name inside a folder. A link to a folder is not followed."""
    for path in paths:
        if path == STDIN:
            yield File(path, None)
        elif path.is_dir():
            yield from _files_in(path, passed_over)
        else:
            yield File(path, _without_suffix(path.name))


def total_bytes(paths: Sequence[Path]) -> int | None:
    """None where a pipe is among them."""
    if any(path == STDIN or not (path.is_file() or path.is_dir()) for path in paths):
        return None
    total = 0
    for file in walk(paths):
        with suppress(OSError):
            total += file.path.stat().st_size if isinstance(file, File) else 0
    return total


def _files_in(folder: Path, passed_over: Callable[[Path], None]) -> Iterator[File | InputError]:
    with closing(Spool()) as names:  # a million names, sorted in flat memory
        waiting = [""]
        while waiting:
            inside = waiting.pop()
            try:
                with os.scandir(folder / inside) as entries:
                    for entry in entries:
                        if _is_hidden(entry.name):
                            continue
                        if entry.is_dir(follow_symlinks=False):
                            waiting.append(f"{inside}{entry.name}/")
                        elif entry.is_file() and is_read_in_a_folder(entry.name):
                            names.add(inside + entry.name)
                        else:
                            passed_over(Path(entry.path))
            except OSError as error:
                yield InputError(f"{folder / inside}: {error.strerror}")
        if not names.keys:
            yield InputError(f"{folder} has no files of a known format")
        for name, _ in names.groups(sort=True):
            yield File(folder / name, _without_suffix(name))


def _is_hidden(name: str) -> bool:
    return name.startswith(_HIDDEN) or name.endswith(UNFINISHED_SUFFIX)


def _without_suffix(name: str) -> str:
    name = name.encode(errors="replace").decode().removesuffix(".gz")
    suffix = format_suffix(name)
    return name[: len(name) - len(suffix)] if suffix in _SUFFIXES else name
