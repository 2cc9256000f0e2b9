"""Call engines for tests: heads for random weights, and an engine that notes what it runs."""

import numpy as np

from utterly_runtime.calls.heads import Heads
from utterly_runtime.calls.packing import pack
from utterly_runtime.calls.settings import CallSettings, LabelSet, Roles
from utterly_runtime.engines.interface import Engine


def heads_of(architecture, weights):
    def labels(head):
        count = len(weights.get(f"{head}.bias", ()))
        return LabelSet(tuple(map(str, range(count))), (0.5,) * count) if count else None

    settings = CallSettings(
        architecture, Roles({}, 0), labels("call_head"), labels("utterance_head")
    )
    return Heads.from_weights(settings, weights, None)


def pooled(engine, sequences):
    """Each span's max-pooled features, from one run."""
    spans = sum(len(sequence.bounds) - 1 for sequence in sequences)
    return engine(pack(sequences, np.arange(spans, dtype=np.int32))).features


class Watched(Engine):
    """Notes the batches that it runs. It may have smaller batch limits than its engine."""

    batch_limits = precision = None

    def __init__(self, engine, batch_limits=None):
        self.engine, self.precision, self.batch_limits = (
            engine,
            engine.precision,
            batch_limits or engine.batch_limits,
        )
        self.batches = []

    def __call__(self, batch):
        self.batches.append(batch)
        return self.engine(batch)
