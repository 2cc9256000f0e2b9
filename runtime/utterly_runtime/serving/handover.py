"""Keeps a front model's new version from taking over before its network has loaded.

A running server loads the two side by side, and swaps a front in as soon as `initialize` returns.
"""

import socket
import time

import triton_python_backend_utils as backend

from utterly_runtime.errors import SetupError
from utterly_runtime.serving import locks as locks
from utterly_runtime.serving.layout import Deployment

# After this the load fails, the old version goes on serving, and the next poll tries again.
_SECONDS_TO_WAIT = 30


def take_over(model: str, deployment: Deployment) -> socket.socket | None:
    """Returns when it is safe to, with a lock to hold, unless another instance holds it."""
    # Only a swap has to wait, and only a swap may ask: a server that is still starting answers
    # `is_model_ready` with an error that it frees too soon, which can crash it (seen in 2.51).
    if any(locks.is_claimed(f"{model}/{version}") for version in range(1, deployment.version)):
        deadline = time.monotonic() + _SECONDS_TO_WAIT
        while not backend.is_model_ready(deployment.network):
            if time.monotonic() > deadline:
                raise SetupError(f"{deployment.network} has not loaded")
            time.sleep(0.05)
    return locks.claim(f"{model}/{deployment.version}")
