"""Pads the ticket graph's inputs to buckets, for when its pooling is a plugin."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterly_runtime.arrays import Arrays
from utterly_runtime.engines.buckets import bucket
from utterly_runtime.engines.interface import BatchLimits
from utterly_runtime.tickets.packing import PART_WORDS


def bucketed(inputs: Arrays, batch_limits: BatchLimits) -> Arrays:
    """The added tickets are empty, and the added words lie past the last offset."""
    (steps, tickets), words = inputs["grid"].shape, len(inputs["cells"])
    more_steps = bucket(steps, PART_WORDS) - steps
    more_tickets = bucket(tickets, batch_limits.sequences) - tickets
    more_words = bucket(words, batch_limits.tokens) - words
    padded = {
        name: _longer(array, more_words if name in ("vectors", "cells") else more_tickets)
        for name, array in inputs.items()
        if name != "grid"
    }
    padded["grid"] = np.pad(inputs["grid"], [(0, more_steps), (0, more_tickets)])
    # A cell's place in the flattened grid moves as the rows widen.
    padded["cells"] += padded["cells"] // tickets * more_tickets
    return padded


def _longer(array: NDArray[Any], rows: int) -> NDArray[Any]:
    return np.pad(array, [(0, rows)] + [(0, 0)] * (array.ndim - 1), mode="edge")
