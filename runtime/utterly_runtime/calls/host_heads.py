"""Networks that end at the pooling, whose engines apply the heads on the host.

A bundle's own graphs are such, as on a CPU the host is the device. So is the network of a
repository whose `serving.json` does not say `heads`.
"""

from dataclasses import dataclass

import numpy as np

from utterly_runtime.arrays import Arrays
from utterly_runtime.calls.graph import MAXIMA, Encoder
from utterly_runtime.calls.heads import Heads
from utterly_runtime.calls.packing import CallEngine, CallOutput, Packed
from utterly_runtime.graph_engine import EngineBinding, Feed, GraphBinding, Signature


@dataclass(frozen=True)
class HostHeads(GraphBinding[Packed, CallOutput]):
    encoder: Encoder
    heads: Heads

    @property
    def signature(self) -> Signature:
        return self.encoder.signature

    def feed(self, batch: Packed) -> Feed[CallOutput]:
        inputs, pieces = self.encoder.inputs(batch)
        return Feed(inputs, lambda outputs: self.heads.output(batch, pieces.join(outputs[MAXIMA])))


@dataclass(frozen=True)
class PoolingEngineBinding(EngineBinding[Packed, CallOutput]):
    """A network on the Python back end whose config has only the spans' maxima for an output."""

    heads: Heads

    @property
    def output_names(self) -> tuple[str, ...]:
        return (MAXIMA,)

    def feed(self, batch: Packed) -> Feed[CallOutput]:
        inputs = {name: getattr(batch, name) for name in ("tokens", "offsets", "starts", "ends")}
        return Feed(inputs, lambda outputs: self.heads.output(batch, outputs[MAXIMA]))

    def answer(self, engine: CallEngine, inputs: Arrays) -> Arrays:
        span_offsets = inputs["starts"].searchsorted(inputs["offsets"]).astype(np.int32)
        every_span = np.arange(len(inputs["starts"]), dtype=np.int32)
        batch = Packed(**inputs, span_offsets=span_offsets, kept=every_span)
        return {MAXIMA: engine(batch).features}
