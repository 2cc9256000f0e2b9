"""Ends a model's process that stood still for so long that the server may have given up on it.

Triton Server fails a batch once its process has shown no life for a second, and sends the next. If
the process then wakes, the server takes its late answer for that of the next batch, so that callers
get one another's results (seen in 2.51). A pause, a frozen container or swapping can cause that.

While there is a batch, the kernel holds an alarm that a beat keeps putting off. A process that has
missed its beats so dies of SIGALRM before it runs again, and `utterly serve` restarts the server.
"""

import ctypes
import math
import os
import signal
import struct
import time
from threading import Condition, Thread

_SERVERS_PATIENCE = 1.0
_LONGEST_STALL = _SERVERS_PATIENCE - 0.3  # in a batch, as a sign of life may be that old already
_SECONDS_BETWEEN_BEATS, _SECONDS_BETWEEN_IDLE_BEATS = 0.1, 0.4
# A batch that begins so soon after an idle process stalled may have been given up meanwhile.
_SECONDS_IN_DOUBT = 0.5

_LIBC = ctypes.PyDLL(None, use_errno=True)
_SIGEV_THREAD = 2
_SIGEVENT = struct.Struct("PiiP40x")  # the argument, a signal, how to notify, and the function
_ITIMERSPEC = struct.Struct("4l")  # the interval and the first expiry, in seconds and nanoseconds
_NATIVE_BEATS, _NO_BEATS = _ITIMERSPEC.pack(*(0, 150_000_000) * 2), bytes(_ITIMERSPEC.size)


class Watchdog:
    """Make one when the model has loaded, and enter it for each batch."""

    def __init__(self) -> None:
        self._timer, self._condition = _timer_that_puts_off_the_alarm(), Condition()
        self._is_busy = self._has_been_busy = False
        self._last_idle_beat = math.inf  # which it is while the alarm is set
        self._last_stall = -math.inf
        Thread(target=self._beat, daemon=True).start()

    def __enter__(self) -> None:
        with self._condition:
            self._is_busy = self._has_been_busy = True
            self._set_alarm()
            if self._note_any_stall() - self._last_stall < _SECONDS_IN_DOUBT:
                signal.raise_signal(signal.SIGALRM)
            if self._last_idle_beat < math.inf:
                self._last_idle_beat = math.inf
                self._condition.notify()

    def __exit__(self, *_: object) -> None:
        """The alarm stays for another beat, in which the back end sends the answer."""
        self._is_busy = False

    def _beat(self) -> None:
        with self._condition:
            while True:
                if self._has_been_busy:
                    self._has_been_busy = self._is_busy
                    self._set_alarm()
                    self._condition.wait(_SECONDS_BETWEEN_BEATS)
                else:
                    self._last_idle_beat = self._note_any_stall()
                    self._clear_alarm()
                    self._condition.wait(_SECONDS_BETWEEN_IDLE_BEATS)

    def _set_alarm(self) -> None:
        _LIBC.timer_settime(self._timer, 0, _NATIVE_BEATS, None)
        signal.setitimer(signal.ITIMER_REAL, _LONGEST_STALL)

    def _clear_alarm(self) -> None:
        _LIBC.timer_settime(self._timer, 0, _NO_BEATS, None)
        signal.alarm(0)

    def _note_any_stall(self) -> float:
        """Gives the time."""
        now = time.monotonic()
        if now - self._last_idle_beat > _SERVERS_PATIENCE:
            self._last_stall = now
        return now


def _timer_that_puts_off_the_alarm() -> ctypes.c_void_p:
    """Calls `alarm(1)` from C, which beats while native code keeps the GIL from our thread."""
    alarm, timer = ctypes.cast(_LIBC.alarm, ctypes.c_void_p), ctypes.c_void_p()
    event = _SIGEVENT.pack(1, 0, _SIGEV_THREAD, alarm.value)
    if _LIBC.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer)):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return timer
