"""Runs a peer's graphs a call at a time, which keeps the activations in the cache."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from perf.peers.graphs.builder import OUTPUT, TOKENS
from utterly_runtime.arrays import Float32, Int32
from utterly_runtime.engines.onnx_session import open_session

MAX_POOLED, CALL_LOGITS, UTTERANCE_LOGITS = "maxima", "call_logits", "utterance_logits"


class PeerSessions:
    """The sessions have the settings of our own engines', with all of the graph optimisations."""

    def __init__(
        self,
        encoder: bytes | Path,
        heads: bytes | Path,
        windows: Callable[[Sequence[int]], list[int]],
    ) -> None:
        self._encoder, self._windows = open_session(encoder), windows
        self._heads = open_session(heads, threads=1)

    def encode(self, tokens: Int32) -> Float32:
        """One call's features: [L, features]."""
        windows = np.split(tokens, np.cumsum(self._windows([len(tokens)]))[:-1])
        features = [self._encoder({TOKENS: window[None]})[OUTPUT][0] for window in windows]
        return features[0] if len(features) == 1 else np.concatenate(features)

    def logits(self, tokens: Int32, starts: Int32) -> tuple[Float32, Float32]:
        """Of one call [1, labels], and of its utterances [U, labels]."""
        # `np.maximum.reduceat` takes over twice as long.
        max_pooled = np.stack([rows.max(0) for rows in np.split(self.encode(tokens), starts[1:])])
        logits = self._heads({MAX_POOLED: max_pooled})
        return logits[CALL_LOGITS], logits[UTTERANCE_LOGITS]
