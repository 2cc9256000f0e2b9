"""What the torch networks give, and graphs that refuse what a TensorRT profile would refuse."""

import numpy as np
import torch

from utterly_models.calls.network import CallNetwork
from utterly_runtime.calls.packing import SpannedTokens
from utterly_runtime.engines.onnx_session import open_session


def sequences(architecture, span_lengths, seed=0):
    """Random tokens: a sequence for each list of its spans' lengths."""
    rng = np.random.default_rng(seed)
    return [
        SpannedTokens(
            rng.integers(architecture.vocabulary, size=sum(spans), dtype=np.int32),
            np.cumsum([0, *spans], dtype=np.int32),
        )
        for spans in span_lengths
    ]


@torch.no_grad()
def torch_max_pooled(architecture, weights, batch):
    """Each sequence alone, through the torch references."""
    network = CallNetwork.from_weights(architecture, weights, backend="torch")
    max_pooled = []
    for sequence in batch:
        offsets = torch.tensor([0, len(sequence.tokens)], dtype=torch.int32)
        features = network.encode(torch.from_numpy(sequence.tokens), offsets)
        max_pooled += [span.amax(0) for span in features.split(np.diff(sequence.bounds).tolist())]
    return torch.stack(max_pooled).numpy()


def relative_error(given, right):
    assert given.shape == right.shape
    return np.abs(given - right).max() / np.abs(right).max()


def within_profile(graph, signature):
    """Runs `graph` on ONNX Runtime, at only the types and shapes that `signature` promises."""
    session = open_session(graph, threads=1)

    def check(specs, arrays):
        assert set(arrays) == {spec.name for spec in specs}
        for spec in specs:
            array = arrays[spec.name]
            assert array.dtype == spec.dtype
            bounds = zip(spec.smallest, array.shape, spec.largest, strict=True)
            assert all(low <= size <= high for low, size, high in bounds), (spec, array.shape)
        return arrays

    return lambda inputs: check(signature.outputs, session(check(signature.inputs, inputs)))
