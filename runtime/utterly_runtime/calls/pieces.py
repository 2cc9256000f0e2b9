"""Cuts spans into pieces of bounded size, for graphs that cannot pool a span of any length."""

import numpy as np

from utterly_runtime.arrays import Float32, Int32


class Pieces:
    """S spans as N pieces. Span s has `counts[s]` pieces, from piece `firsts[s]` on."""

    def __init__(self, starts: Int32, ends: Int32, size: int) -> None:
        self._size = size
        self.counts: Int32 = (ends - starts + (size - 1)) // size
        self.firsts: Int32 = self.counts.cumsum(dtype=np.int32) - self.counts
        self.starts: Int32 = (starts - self.firsts * size).repeat(self.counts)
        self.starts += np.arange(0, len(self.starts) * size, size, dtype=np.int32)
        self.ends: Int32 = np.minimum(self.starts + size, ends.repeat(self.counts))

    def members(self) -> Int32:
        """[N, size]: each piece's positions. A short piece repeats its last one."""
        steps = np.arange(self._size, dtype=np.int32)
        members: Int32 = np.minimum(self.starts[:, None] + steps, self.ends[:, None] - 1)
        return members

    def join(self, max_pooled: Float32) -> Float32:
        """From each piece's max-pooled features [N, C] to each span's [S, C]."""
        joined: Float32 = max_pooled.take(self.firsts, axis=0)
        # np.maximum.reduceat would walk down the columns, which is slower than this loop.
        runs = zip(self.firsts.tolist(), self.counts.tolist(), strict=True)
        for span, (first, count) in enumerate(runs):
            if count > 1:
                np.maximum.reduce(max_pooled[first : first + count], out=joined[span])
        return joined
