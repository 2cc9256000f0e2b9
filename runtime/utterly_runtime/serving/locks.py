"""Locks that a model's process holds for others to see. Each is given up when its process dies."""

import os
import re
import socket
import sys
from pathlib import Path
from typing import BinaryIO

from utterly_runtime.serving.layout import DEPLOYMENT, Version


def claim(name: str) -> socket.socket | None:
    """Among this server's processes, until the result is closed. None if another holds it."""
    lock = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    try:
        lock.bind(f"\0{_prefix()}{name}")  # an abstract socket needs no file
    except OSError:
        lock.close()
        return None
    return lock


def claimed() -> list[str]:
    sockets = Path("/proc/net/unix").read_text(errors="replace")
    return re.findall(rf"@{_prefix()}(\S+)", sockets)


def _prefix() -> str:
    # The parent is the server. Two containers on one network may give theirs the same id.
    container = Path("/proc/self/ns/pid").stat().st_ino
    return f"utterly/{container}/{os.getppid()}/"


def use(network: Version) -> BinaryIO | None:
    """Keeps an export from deleting the network, until the result is closed."""
    import fcntl

    try:
        file = (network.path / DEPLOYMENT).open("rb")
    except FileNotFoundError:  # the server copies each model of a bucket to a folder of its own
        return None
    fcntl.flock(file, fcntl.LOCK_SH)
    return file


def is_in_use(network: Version) -> bool:
    if sys.platform != "linux":  # no server runs there
        return False
    import fcntl

    with (network.path / DEPLOYMENT).open("r+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
