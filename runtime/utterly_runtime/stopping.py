"""Ends a command promptly when it is asked to stop, whatever it is doing.

Python acts on a signal only between its own instructions, so a library's native code would run to
its end. Nothing here takes effect in a program that has not called `stop_on_signals`.
"""

import atexit
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
_GRACE_SECONDS = 1.2
_SHOW_CURSOR = b"\x1b[?25h"  # which a progress bar hides

_received: list[int] = []
_scratch_folders: set[str] = set()


def stop_on_signals() -> None:
    """Each signal unwinds the program as Ctrl-C does, and ends it if that takes too long.

    One that is ignored, as under nohup, stays so. A command that needs longer sets its own handler.
    """
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach(), warn_on_full_buffer=False)
    threading.Thread(target=_end_if_stuck, args=[reader], daemon=True).start()
    _hand_to(_interrupt, [own for own in _SIGNALS if signal.getsignal(own) != signal.SIG_IGN])
    atexit.register(_skip_teardown)  # the first to be registered is the last to run
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=leave_to_system)  # or a child's would end its parent


def leave_to_system() -> None:
    """From here on, a signal ends the process at once."""
    signal.set_wakeup_fd(-1)
    _hand_to(signal.SIG_DFL, _ours())


def stopped_status() -> int | None:
    """The exit status for the signal that came, if one did."""
    return 128 + _received[0] if _received else None


@contextmanager
def nothing_to_unwind() -> Iterator[None]:
    """For long native calls that hold the GIL, during which no thread could end the process."""
    ours = _ours() if threading.current_thread() is threading.main_thread() else []
    _hand_to(signal.SIG_DFL, ours)
    try:
        yield
    finally:
        _hand_to(_interrupt, ours)


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Only its owner can open it. It goes even if the process is ended before it has unwound."""
    with tempfile.TemporaryDirectory(dir=parent, prefix=".utterly-") as folder:
        _scratch_folders.add(folder)
        try:
            yield Path(folder)
        finally:
            _scratch_folders.remove(folder)


def _ours() -> list[int]:
    return [number for number in _SIGNALS if signal.getsignal(number) is _interrupt]


def _hand_to(handler: Callable[[int, object], None] | signal.Handlers, numbers: list[int]) -> None:
    for number in numbers:
        signal.signal(number, handler)


def _interrupt(number: int, frame: object) -> None:
    _received.append(number)
    if len(_received) == 1:  # a second would break into the cleaning up
        sys.unraisablehook = lambda error: None  # it may land in a destructor
        raise KeyboardInterrupt


def _skip_teardown() -> None:
    """Freeing torch's objects one by one takes seconds, during which no other thread runs."""
    if (status := stopped_status()) is not None:
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)


def _end_if_stuck(signals: socket.socket) -> None:
    while (number := signals.recv(1)[0]) not in _ours():
        pass
    time.sleep(_GRACE_SECONDS)
    for folder in list(_scratch_folders):
        shutil.rmtree(folder, ignore_errors=True)
    if os.isatty(2):
        os.write(2, _SHOW_CURSOR)
    os._exit(128 + number)
