"""Random call networks and batches, and their float64 output. Needs only torch and numpy."""

import copy

import numpy as np
import torch

from utterly_models.calls.network import CallNetwork
from utterly_models.calls.reference import reference_output
from utterly_runtime.calls.packing import SpannedTokens, pack


def random_network(architecture, call_labels=3, utterance_labels=4):
    torch.manual_seed(1)
    return CallNetwork(architecture, call_labels, utterance_labels, backend="torch").eval()


def random_batch(network, lengths, span, context=0):
    """Every third row is kept, from the last to the first. `context` tokens precede the spans."""
    draw = np.random.default_rng(sum(lengths))
    sequences = [
        SpannedTokens(
            draw.integers(network.architecture.vocabulary, size=length, dtype=np.int32),
            np.array([*range(context, length, span), length], np.int32),
        )
        for length in lengths
    ]
    rows = sum(len(sequence.bounds) for sequence in sequences)
    return pack(sequences, np.arange(rows - 1, -1, -3, dtype=np.int32))


def assert_right(network, batch, output, tolerance=3e-3):
    exact = reference_output(copy.deepcopy(network).double(), batch)
    for actual, expected in zip(output, exact, strict=True):
        assert actual.dtype == np.float32
        assert actual.shape == expected.shape
        scale = np.abs(expected).max(initial=0)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale)
