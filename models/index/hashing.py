"""Binary codes whose Hamming distance follows the angle between centred embeddings."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..vectors import Vectors

BITS = 256
_COMPONENTS = 128


@dataclass(frozen=True)
class Hasher:
    """`centre` has shape (d,) and `planes` (bits, d). A bit is a vector's side of one plane."""

    centre: Vectors
    planes: Vectors

    @classmethod
    def fit(cls, sample: Vectors, centre: Vectors) -> Hasher:
        """Spread the planes evenly over the directions in which this collection varies."""
        centred = sample - centre
        _, directions = np.linalg.eigh(centred.T @ centred)
        principal = directions[:, -_COMPONENTS:].T
        rotation, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(BITS, len(principal))))
        return cls(centre, (rotation @ principal).astype(np.float32))

    def codes(self, centred: Vectors) -> NDArray[np.uint64]:
        """Hash (n, d) centred vectors into (bits / 64, n) words: one word of all codes in a row."""
        return np.packbits(centred @ self.planes.T > 0, axis=1).view("<u8").T


def hamming(codes: NDArray[np.uint64], query: NDArray[np.uint64]) -> NDArray[np.uint8]:
    """Count the bits in which (words, n) codes differ from a (words,) query.

    Whole rows of words let NumPy run at memory speed. The one distance that overflows, 256,
    wraps to 0 and only adds a candidate that re-ranking drops.
    """
    distances = np.zeros(codes.shape[1], np.uint8)
    for words, word in zip(codes, query, strict=True):
        distances += np.bitwise_count(words ^ word)
    return distances
