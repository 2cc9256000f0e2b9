"""A conv over one tile as three matrices, with far fewer multiplications than outputs x taps.

    y = inverse @ ((forward @ x) * (filters @ w))        y[i] = sum over k of w[k] * x[i + k]

Only the products are paid for each pair of channels. This is Toom-Cook: polynomials are multiplied
at as many points as the tile has inputs. A real point costs one product, as in Winograd's convs,
but each loses digits. Roots of unity lose none, as in an FFT, but a pair costs three products.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from utterly_runtime.arrays import Float32

# Points inside the unit circle, each used with its reciprocal. One more would triple the rounding.
_MOST_REAL_POINTS = 6
_SPREAD = 0.74  # of the real points; about where rounding is least


class Transforms(NamedTuple):
    forward: Float32  # [products, outputs + taps - 1]
    filters: Float32  # [products, taps]
    inverse: Float32  # [outputs, products]


def transforms(outputs: int, taps: int) -> Transforms:
    size = outputs + taps - 1
    reals = min(_MOST_REAL_POINTS, (size - 2) // 2)
    order = size - 2 * reals
    inside = _SPREAD * np.cos(np.pi * (np.arange(reals) + 0.5) / reals)  # Chebyshev's nodes
    roots = np.exp(2j * np.pi * np.arange(order) / order)

    def at_each_point(terms: int) -> NDArray[Any]:
        powers = inside[:, None] ** np.arange(terms)
        return np.concatenate([roots[:, None] ** np.arange(terms), powers, powers[:, ::-1]])

    points = zip(
        np.linalg.inv(at_each_point(size)).T,
        at_each_point(taps),
        at_each_point(outputs),
        strict=True,
    )
    products = []
    for index, (x, w, y) in enumerate(points):
        if index >= order or 2 * index % order == 0:  # a real point
            products.append((x.real, w.real, y.real))
        elif 2 * index < order:  # with its conjugate, by Gauss's complex product
            products += [
                (x.real, w.real, 2 * (y.real + y.imag)),
                (x.imag, w.imag, 2 * (y.imag - y.real)),
                (x.real + x.imag, w.real + w.imag, -2 * y.imag),
            ]
    # What should be zero must be, or products with it are denormal and slow.
    forward, filters, inverse = (
        np.array(rows).round(12).astype(np.float32) for rows in zip(*products, strict=True)
    )
    return Transforms(forward, filters, inverse.T)
