"""Finds how large each of the call network's activations gets on real calls."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from utterly_export.calls.direct import DirectNetwork
from utterly_export.graph_builder import GraphBuilder, Weights
from utterly_runtime.calls.architecture import Architecture
from utterly_runtime.calls.graph import GapEncoder
from utterly_runtime.calls.packing import CPU_LIMITS, SpannedTokens, pack
from utterly_runtime.engines.graph import TensorSpec
from utterly_runtime.engines.onnx_session import open_session
from utterly_runtime.errors import InputError

_RANGES = "ranges"


def activation_ranges(
    architecture: Architecture, weights: Weights, calls: Sequence[SpannedTokens]
) -> dict[str, float]:
    """The largest magnitude of each conv's output and each layer's, by its name.

    No outlier is cut off, since outliers are what max pooling reads.
    """
    if not calls:
        raise InputError("int8 calibration needs at least one call")
    graph = GraphBuilder()
    network = DirectNetwork(graph, architecture, weights, np.float32)
    network.features()
    peaks = [graph.op("ReduceMax", graph.op("Abs", x)) for x in network.activations.values()]
    output = TensorSpec(_RANGES, "float32", *[(len(peaks),)] * 3)
    ranges = graph.op("Reshape", graph.op("Concat", *peaks, axis=0), [-1])
    encoder = GapEncoder(architecture, CPU_LIMITS)
    tensors = replace(encoder.signature, outputs=(output,))
    run = open_session(graph.serialize(tensors, {_RANGES: ranges}))

    size = CPU_LIMITS.tokens
    parts = (c.tokens[at : at + size] for c in calls for at in range(0, len(c.tokens), size))
    largest = np.zeros(len(peaks), np.float32)
    for batch in CPU_LIMITS.batches(parts, len):
        packed = pack([SpannedTokens(tokens, np.array([0, 1], np.int32)) for tokens in batch])
        inputs, _ = encoder.inputs(packed)
        np.maximum(largest, run(inputs)[_RANGES], out=largest)
    return dict(zip(network.activations, largest.tolist(), strict=True))
