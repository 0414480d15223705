"""MinMax Radon barcodes (Tizhoosh et al. 2016) of a vector laid out as a square picture."""

from __future__ import annotations

import math

import numpy as np

from ..vectors import Vectors

# Their product is 256 bits, as long as the default code. Stored barcodes depend on both.
ANGLES, BITS_PER_ANGLE = 8, 32
# The shortest centred moving average. Without it, noise would make most of the extrema.
_SMOOTHING_BINS = 3


def radon_projections(dimensions: int) -> Vectors:
    """Return (angles, bins, dimensions): how much of each number falls into each smoothed bin."""
    from scipy.ndimage import uniform_filter1d  # Slow to import, and most indexes need none.

    side = math.isqrt(dimensions - 1) + 1
    rows, columns = np.array(np.divmod(np.arange(dimensions), side)) - (side - 1) / 2
    angles = np.pi * np.arange(ANGLES)[:, None] / ANGLES
    offsets = columns * np.cos(angles) + rows * np.sin(angles)
    positions = (offsets / np.abs(offsets).max(axis=1, keepdims=True) + 1) * BITS_PER_ANGLE / 2
    weights = (1 - np.abs(positions[:, None] - np.arange(BITS_PER_ANGLE + 1)[:, None])).clip(0)
    return np.asarray(uniform_filter1d(weights, _SMOOTHING_BINS, axis=1), np.float32)


def radon_planes(dimensions: int) -> Vectors:
    """Return the (bits, dimensions) hyperplanes whose sides give the barcode.

    A bit is 0 from a minimum of a projection to the next maximum, and 1 where it falls. Projecting
    is linear, so that is the sign of a dot product.
    """
    return -np.diff(radon_projections(dimensions), axis=1).reshape(-1, dimensions)
