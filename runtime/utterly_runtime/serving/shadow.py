"""Shows answered requests to a candidate in shadow, and counts what it says of them.

The candidate runs in a process of its own, on CPU time that nothing else wants. The front never
waits for it: what does not fit into the socket between them is counted as dropped.
"""

import pickle
import socket
import subprocess
import sys
import time
from contextlib import suppress

from utterly_runtime.serving import shadow_worker
from utterly_runtime.serving.shadow_worker import MOST_BYTES, labels_of
from utterly_runtime.serving.versions import Opened
from utterly_runtime.wire import Tensors

_MOST_REPLIES_A_BATCH = 128
_SECONDS_BETWEEN_UPDATES = 1.0  # each update of a series is a round trip to the server


class Shadow:
    def __init__(self, candidate: Opened) -> None:
        self._candidate, self._due = candidate, 0.0
        self._socket, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.setblocking(False)
        network = candidate.version.network.path
        with theirs:
            self._worker = subprocess.Popen(
                [sys.executable, "-Pm", shadow_worker.__name__, network], stdin=theirs.fileno()
            )

    def offer(self, tensors: Tensors, answer: object) -> None:
        if sum([sum(map(len, elements)) for elements in tensors.values()]) < MOST_BYTES // 2:
            with suppress(OSError):  # it is behind, or has died
                self._socket.send(pickle.dumps((tensors, labels_of(answer))))
                return
        self._candidate.metrics.shadowed("dropped")

    def collect(self) -> None:
        candidate = self._candidate
        with suppress(OSError, EOFError):
            for _ in range(_MOST_REPLIES_A_BATCH):
                outcome, answer, tokens = pickle.loads(self._socket.recv(MOST_BYTES))
                candidate.metrics.shadowed(outcome)
                candidate.count(answer, tokens)
        candidate.drift.flush()
        if time.monotonic() > self._due:
            self._due = time.monotonic() + _SECONDS_BETWEEN_UPDATES
            candidate.metrics.send_shadowed()

    def close(self) -> None:
        self._socket.close()
        self._worker.kill()
