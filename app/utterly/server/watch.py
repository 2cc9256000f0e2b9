"""Notices that a server can no longer answer.

Triton Server never replaces a model's process that has died. It fails that model's requests and
goes on reporting itself healthy or, if it was still starting, waits for ever. Some releases leave
the process a zombie and some reap it, but all keep its shared memory, which is what is looked for.
"""

import subprocess
import time
from contextlib import suppress
from pathlib import Path

from utterly.server.janitor import SHARED_MEMORY

_SECONDS_BETWEEN_LOOKS = 0.5
# A region is removed just after its process has ended, and made a while before it starts.
_LOOKS_AFTER_AN_OWNER, _LOOKS_BEFORE_ONE = 4, 30


class Watch:
    def __init__(self, server: "subprocess.Popen[str]", region_prefix: str) -> None:
        self._server, self._prefix = server, region_prefix
        self._owners: dict[str, Path] = {}  # each region's process, as its folder in /proc
        self._looks_left: dict[str, int] = {}  # for each region without a process
        self._last_look = time.monotonic()

    def fault(self) -> str | None:
        if self._server.poll() is not None:
            return f"its exit status was {self._server.returncode}"
        if time.monotonic() - self._last_look < _SECONDS_BETWEEN_LOOKS:
            return None
        earlier = self._looks_left | dict.fromkeys(self._owners, _LOOKS_AFTER_AN_OWNER)
        self._looks_left = {own: earlier.get(own, _LOOKS_BEFORE_ONE) - 1 for own in self._orphans()}
        self._last_look = time.monotonic()
        if 0 in self._looks_left.values():
            return "a model's process has died, perhaps of a pause or for lack of memory"
        return None

    def _orphans(self) -> set[str]:
        regions = {region.name for region in SHARED_MEMORY.glob(f"{self._prefix}*")}
        owners = {
            region: process
            for region, process in self._owners.items()
            if region in regions and region in _arguments_of(process)
        }
        if regions - owners.keys():
            for process in Path("/proc").glob("[0-9]*"):
                owners |= dict.fromkeys(regions.intersection(_arguments_of(process)), process)
        self._owners = owners
        return regions - owners.keys()


def _arguments_of(process: Path) -> list[str]:
    """A zombie has none."""
    with suppress(OSError):
        return (process / "cmdline").read_text(errors="replace").replace("\0", " ").split()
    return []
