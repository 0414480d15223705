"""Binary codes whose Hamming distance follows the angle between centred embeddings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..vectors import Vectors

BITS = 256
LEAK = 0.2
_BITS_COMPARED = 160
_COMPONENTS = 128

Codes = NDArray[np.uint64]


@dataclass(frozen=True)
class Hasher:
    """`centre` has shape (d,) and `planes` (bits, d). A bit is a vector's side of one plane.

    With `layers`, the (weight, bias) pairs of a learned hash, `planes` only gives the room.
    """

    centre: Vectors
    planes: Vectors
    layers: tuple[tuple[Vectors, Vectors], ...] = ()

    @property
    def bits(self) -> int:
        return len(self.layers[-1][1]) if self.layers else len(self.planes)

    @classmethod
    def fit(cls, sample: Vectors, centre: Vectors) -> Hasher:
        """Spread the planes evenly over the directions in which this collection varies."""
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
        """Return the Hamming distance from a centred query to every code.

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
    """Work on whole rows of words, in place, which lets NumPy run at memory speed."""
    distances, differing = np.zeros(codes.shape[1], np.uint8), np.empty_like(codes[0])
    for words, word, mask in zip(codes, query, masks, strict=True):
        np.bitwise_xor(words, word, out=differing)
        differing &= mask
        distances += np.bitwise_count(differing)
    return distances
