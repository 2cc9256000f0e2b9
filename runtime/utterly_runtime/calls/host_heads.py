"""Networks that end at the pooling, whose engines apply the heads on the host.

A bundle's own graphs are such, as on a CPU the host is the device. So is the network of a
repository whose `serving.json` does not say `heads`.
"""

from dataclasses import dataclass

import numpy as np

from utterly_runtime.arrays import Arrays
from utterly_runtime.calls.graph import MAX_POOLED, Encoder
from utterly_runtime.calls.heads import Heads
from utterly_runtime.calls.packing import CallEngine, CallOutput, Packed
from utterly_runtime.engines.graph import EngineBinding, Feed, GraphBinding, Signature


@dataclass(frozen=True)
class HostHeads(GraphBinding[Packed, CallOutput]):
    encoder: Encoder
    heads: Heads

    @property
    def signature(self) -> Signature:
        return self.encoder.signature

    def feed(self, batch: Packed) -> Feed[CallOutput]:
        inputs, pieces = self.encoder.inputs(batch)
        return Feed(
            inputs, lambda outputs: self.heads.output(batch, pieces.join(outputs[MAX_POOLED]))
        )


@dataclass(frozen=True)
class PoolingEngineBinding(EngineBinding[Packed, CallOutput]):
    """A network on the Python back end whose config's one output is the max-pooled features."""

    heads: Heads

    @property
    def output_names(self) -> tuple[str, ...]:
        return (MAX_POOLED,)

    def feed(self, batch: Packed) -> Feed[CallOutput]:
        inputs = {name: getattr(batch, name) for name in ("tokens", "offsets", "starts", "ends")}
        return Feed(inputs, lambda outputs: self.heads.output(batch, outputs[MAX_POOLED]))

    def answer(self, engine: CallEngine, inputs: Arrays) -> Arrays:
        span_offsets = inputs["starts"].searchsorted(inputs["offsets"]).astype(np.int32)
        every_span = np.arange(len(inputs["starts"]), dtype=np.int32)
        batch = Packed(**inputs, span_offsets=span_offsets, kept=every_span)
        return {MAX_POOLED: engine(batch).features}
