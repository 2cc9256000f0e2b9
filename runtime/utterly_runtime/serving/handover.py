"""Keeps a front model's new version from taking over before its network is known to work.

A running server loads the two side by side, and swaps a front in as soon as `initialize` returns.
"""

import os
import socket
import time

import triton_python_backend_utils as backend

from utterly_runtime.errors import SetupError
from utterly_runtime.serving import locks
from utterly_runtime.serving.checks import check_network_files
from utterly_runtime.serving.layout import Version

# After this the load fails, the old version goes on serving, and the next poll tries again.
_SECONDS_TO_WAIT = 30


def take_over(public_name: str, version: Version) -> socket.socket | None:
    """Returns when it is safe to, with a lock to hold while it serves."""
    deployment = version.deployment
    serving = (lock.split("/") for lock in locks.claimed())
    # Only a swap has to wait, and only a swap may ask: a server that is still starting answers
    # `is_model_ready` with an error that it frees too soon, which can crash it (seen in 2.51).
    if any(name == public_name and int(own) != deployment.version for name, own, *_ in serving):
        if version.network.path.exists():
            check_network_files(version.network)
        _wait_for(deployment.network, version)
        if version.rollout and version.is_on_trial:  # the version before may never have loaded
            previous = Version(version.path.with_name(str(version.rollout.previous)))
            _wait_for(previous.deployment.network, version)
    return locks.claim(f"{public_name}/{deployment.version}/{os.getpid()}")


def _wait_for(network: str, front: Version) -> None:
    """The server polls for nothing else meanwhile, so any change to the front ends the wait."""
    deadline, folder = time.monotonic() + _SECONDS_TO_WAIT, front.path.parent
    changed_at = folder.stat().st_mtime_ns
    while not backend.is_model_ready(network):
        if time.monotonic() > deadline or folder.stat().st_mtime_ns != changed_at:
            raise SetupError(f"{network} has not loaded")
        time.sleep(0.05)
