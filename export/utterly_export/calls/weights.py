"""What the call graphs share about a bundle's weights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterly_export.graph_builder import Weights
from utterly_runtime.arrays import Float32
from utterly_runtime.calls.architecture import TOWERS, Architecture


def with_gap_row(table: NDArray[Any]) -> NDArray[Any]:
    """[V, ...] -> [V + 1, ...]: a gap looks up zeros."""
    return np.concatenate([table, np.zeros_like(table[:1])])


def folding_pays(architecture: Architecture) -> bool:
    """Whether the first layer's taps make a table not much wider than the embedding."""
    filters, embedding = architecture.filters[0], architecture.embedding
    return (sum(architecture.kernel_sizes) + len(TOWERS)) * filters <= 1.5 * embedding


def tap_table(weights: Weights, conv: str) -> Float32:
    """What each token's embedding gives through each tap of a first-layer conv: [V, K, Cout]."""
    weight = weights[f"{conv}.weight"].astype(np.float32).transpose(2, 1, 0)  # [Cin, K, Cout]
    return np.tensordot(weights["embedding.weight"].astype(np.float32), weight, 1)
