"""Named locks that one of a server's model processes can hold, for the others to see.

Each is an abstract socket's, so it needs no file and is given up when its process dies.
"""

import os
import socket
from pathlib import Path


def claim(name: str) -> socket.socket | None:
    """The lock is held until the result is closed. None if another holds it."""
    lock = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    try:
        lock.bind(_address(name))
    except OSError:
        lock.close()
        return None
    return lock


def is_claimed(name: str) -> bool:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        return probe.connect_ex(_address(name)) == 0


def _address(name: str) -> str:
    # The parent is the server. Two containers on one network may give theirs the same id.
    container = Path("/proc/self/ns/pid").stat().st_ino
    return f"\0utterly/{container}/{os.getppid()}/{name}"
