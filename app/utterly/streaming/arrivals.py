"""Whatever has arrived, without waiting for more: one event when input is slow, many when fast."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from queue import Empty, Queue
from typing import Generic, TypeVar

Item = TypeVar("Item")

_MOST_AT_ONCE = 256


class Arrivals(Generic[Item]):
    """A thread reads ahead by one batch at most, so a slow consumer holds the source back."""

    def __init__(self, items: Iterable[Item]) -> None:
        self.are_over = False
        self.failure: BaseException | None = None  # that ended them
        self._queue: Queue[tuple[Item] | None] = Queue(_MOST_AT_ONCE)
        self._is_wanted = True
        threading.Thread(target=self._read, args=[items], daemon=True).start()

    def take(self, seconds: float) -> list[Item]:
        """Waits for the first, for that long at most."""
        taken: list[Item] = []
        with suppress(Empty):
            while len(taken) < _MOST_AT_ONCE and not self.are_over:
                arrived = self._queue.get(block=not taken, timeout=seconds)
                self.are_over = arrived is None
                taken += arrived or ()
        return taken

    def close(self) -> None:
        self._is_wanted = False
        self.take(0)

    def _read(self, items: Iterable[Item]) -> None:
        try:
            for item in items:
                self._queue.put((item,))
                if not self._is_wanted:
                    return
        except BaseException as error:
            self.failure = error
        self._queue.put(None)
