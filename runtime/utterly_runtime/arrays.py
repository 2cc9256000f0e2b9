"""Names for the array types that cross the engine contract, and the arithmetic of offsets."""

from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

Bool = NDArray[np.bool_]
Int32 = NDArray[np.int32]
Float32 = NDArray[np.float32]
Arrays = Mapping[str, NDArray[Any]]


def offsets_of(lengths: Iterable[int]) -> Int32:
    """Where each of N packed sequences starts, and where the last one ends: [N + 1]."""
    return np.array([0, *accumulate(lengths)], np.int32)


def padded(array: NDArray[Any], rows: int, value: int = 0) -> NDArray[Any]:
    """`array`, lengthened to so many rows with `value`."""
    longer = np.full((rows, *array.shape[1:]), value, array.dtype)
    longer[: len(array)] = array
    return longer
