"""Where results go: a stream, or a file that appears only once it is whole."""

import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from utterly_readers.files import STDIN
from utterly_readers.folders import is_read_in_a_folder
from utterly_runtime.bundle import Bundle
from utterly_runtime.errors import InputError

STDOUT = Path("-")
REPORT_SUFFIXES = (".html", ".htm")


def is_a_stream(path: Path | None) -> bool:
    """Standard output, a pipe or a device, none of which can be replaced."""
    return (
        path is None or path == STDOUT or (path.exists() and not (path.is_file() or path.is_dir()))
    )


def is_a_report(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in REPORT_SUFFIXES


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    if is_a_stream(path):
        return
    if path.is_dir():
        raise InputError(f"{path} is a folder: name a file for the output")
    if path.exists() and any(_is_read_from(path, source) for source in inputs):
        raise InputError(f"{path} is also an input: choose another file for the output")
    if not path.resolve().parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")


def bundle_files(bundle: Bundle) -> list[Path]:
    """These are inputs too."""
    return list(bundle.path.glob("*"))


def put_in_place(staged: Path, path: Path) -> None:
    target = path.resolve()
    if target.exists():
        shutil.copymode(target, staged)
    staged.replace(target)


@contextmanager
def open_output(path: Path | None, inputs: Iterable[Path]) -> Iterator[TextIO]:
    """Standard output, or a file that appears only once it is whole. Both take UTF-8."""
    if path is None or path == STDOUT:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        yield sys.stdout
        return
    if is_a_stream(path):
        with path.open("w", encoding="utf-8") as stream:
            yield stream
        return
    check_output(path, inputs)
    with tempfile.TemporaryDirectory(dir=path.resolve().parent, prefix=".utterly-") as scratch:
        staged = Path(scratch, "output")
        with staged.open("w", encoding="utf-8") as file:
            yield file
        put_in_place(staged, path)


def _is_read_from(path: Path, source: Path) -> bool:
    if source == STDIN:
        return os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
    if source.is_dir():
        return path.resolve().is_relative_to(source.resolve()) and is_read_in_a_folder(path)
    return source.exists() and path.samefile(source)
