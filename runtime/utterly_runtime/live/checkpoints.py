"""A bounded set of a call's earlier states: dense near its end, sparse near its start."""

from typing import NamedTuple, SupportsBytes

MOST_STATES = 16


class Checkpoint(NamedTuple):
    utterances: int
    state: SupportsBytes
    settled: int  # how many of those utterances no later word can move


class Checkpoints:
    def __init__(self) -> None:
        self._kept = [Checkpoint(0, b"", 0)]

    def __len__(self) -> int:
        return len(self._kept) - 1

    @property
    def latest(self) -> Checkpoint:
        return self._kept[-1]

    def within(self, utterances: int) -> Checkpoint:
        """The latest that has read no more than this many utterances."""
        return next(kept for kept in reversed(self._kept) if kept.utterances <= utterances)

    def rewind(self, utterances: int) -> None:
        """Forgets every state that has read more than this many utterances."""
        while self.latest.utterances > utterances:
            self._kept.pop()

    def add(self, utterances: int, state: SupportsBytes, settled: int) -> None:
        self._kept.append(Checkpoint(utterances, state, settled))
        if len(self) > MOST_STATES:
            # How many times more than it must a revision would send again, at worst, without each.
            read = [kept.utterances for kept in self._kept]
            costs = [
                (utterances - before) / (utterances - after + 1)
                for before, after in zip(read, read[2:], strict=False)
            ]
            del self._kept[1 + costs.index(min(costs))]
