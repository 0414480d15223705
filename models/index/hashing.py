"""Binary codes whose Hamming distance follows the angle between centred embeddings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..vectors import Vectors

# 32 bytes a tile. More make a better shortlist and a slower scan; docs/benchmarks.md has the
# recall.
BITS = 256
# The slope of the learned hash's leaky ReLU. Stored hash models depend on it.
LEAK = 0.2
# Of `BITS`, those furthest from the query's planes. It must stay under 256, to sum in a byte.
_BITS_COMPARED = 160
# The principal components that the planes span. Fewer give each more bits, but drop finer detail.
_COMPONENTS = 128

Codes = NDArray[np.uint64]


@dataclass(frozen=True)
class Hasher:
    """Random-hyperplane hashing: a bit tells on which side of a plane a centred vector lies.

    `centre` is (d,) and `planes` (bits, d). With `layers`, the (weight, bias) pairs of a learned
    hash, the planes are unused, and their number is the code's padded length.
    """

    centre: Vectors
    planes: Vectors
    layers: tuple[tuple[Vectors, Vectors], ...] = ()

    @property
    def bits(self) -> int:
        return len(self.layers[-1][1]) if self.layers else len(self.planes)

    @classmethod
    def fit(cls, sample: Vectors, centre: Vectors) -> Hasher:
        """Draw random planes within the principal components of an (n, d) sample."""
        centred = sample - centre
        _, directions = np.linalg.eigh(centred.T @ centred)
        principal = directions[:, -_COMPONENTS:].T
        rotation, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(BITS, len(principal))))
        return cls(centre, (rotation @ principal).astype(np.float32))

    def codes(self, centred: Vectors) -> Codes:
        """Hash (n, d) centred vectors into (bits / 64, n) words: one word of all codes in a row."""
        if not self.layers:
            return _words(centred @ self.planes.T > 0).T
        x = centred + self.centre
        for weight, bias in self.layers:
            x = x @ weight.T + bias
            x = np.maximum(x, LEAK * x)
        # The last layer's sigmoid passes 0.5 where its input passes 0.
        return _words(np.pad(x > 0, ((0, 0), (0, len(self.planes) - self.bits)))).T

    def differing_bits(self, centred: Vectors, codes: Codes) -> NDArray[np.intp]:
        """Return the plain Hamming distance from one centred vector's code to these."""
        return np.asarray(np.bitwise_count(codes ^ self.codes(centred[None])).sum(0, np.intp))

    def distances(self, direction: Vectors, code_blocks: Sequence[Codes]) -> NDArray[np.uint8]:
        """Return the Hamming distance from a (d,) centred query to every code of every block.

        Only the bits that the query is surest of count: one whose plane it nearly lies on is
        noise, and leaving those out more than halves the true neighbours that a shortlist misses.
        """
        sides = self.planes @ direction
        mask = np.zeros(len(sides), bool)
        mask[np.argsort(-np.abs(sides))[:_BITS_COMPARED]] = True
        query, masks = _words(sides > 0), _words(mask)
        return np.concatenate([_hamming(codes, query, masks) for codes in code_blocks])


def _words(bits: NDArray[np.bool_]) -> Codes:
    return np.packbits(bits, axis=-1).view("<u8")


def _hamming(codes: Codes, query: Codes, masks: Codes) -> NDArray[np.uint8]:
    """Return the (n,) distances of (words, n) codes from a query, over the bits in `masks`.

    It works in place on one word of all codes at a time, so NumPy runs at memory speed.
    """
    distances, differing = np.zeros(codes.shape[1], np.uint8), np.empty_like(codes[0])
    for words, word, mask in zip(codes, query, masks, strict=True):
        np.bitwise_xor(words, word, out=differing)
        differing &= mask
        distances += np.bitwise_count(differing)
    return distances
