"""Makes a request to stop unwind the program, as Ctrl-C does, so that its server is cleaned up."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def stop_signals_interrupt() -> Iterator[None]:
    # SIGINT too: a shell starts a background job with it ignored.
    stops = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        stops.append(signal.SIGHUP)
    earlier = [signal.signal(number, signal.default_int_handler) for number in stops]
    try:
        yield
    finally:
        for number, handler in zip(stops, earlier, strict=True):
            signal.signal(number, handler)
