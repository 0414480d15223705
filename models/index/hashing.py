"""Binary codes whose Hamming distance follows the angle between centred embeddings."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..vectors import Vectors

# 32 bytes a tile. More make a better shortlist and a slower scan; docs/benchmarks.md has the
# recall.
BITS = 256
# The slope of the learned hash's leaky ReLU. Stored hash models depend on it.
LEAK = 0.2
# Tiers of the bits whose planes lie furthest from the query. A fourth gains nothing.
_SUREST_BITS = (180, 120, 60)
# Half of a code's words already rule out nineteen tiles in twenty.
_ROUGH_WORDS = 2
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

    def query(self, direction: Vectors) -> CodeQuery:
        sides = self.planes @ direction
        ranks = np.argsort(np.argsort(-np.abs(sides)))
        strengths = np.square(sides).reshape(-1, 64).sum(axis=1)
        masks = _words(ranks < np.array(_SUREST_BITS)[:, None])
        return CodeQuery(_words(sides > 0), masks, np.argsort(-strengths)[:_ROUGH_WORDS])


@dataclass(frozen=True)
class CodeQuery:
    """A query's (words,) `code`, (tiers, words) `masks` of its surest bits, and its surest words.

    A bit whose plane the query nearly lies on is noise. Counting the others more often more than
    halves the true neighbours that a shortlist misses.
    """

    code: Codes
    masks: Codes
    surest_words: NDArray[np.intp]

    def rough_distances(self, codes: Codes) -> NDArray[np.uint8]:
        """Return the (n,) distances of (words, n) codes over the surest words alone.

        It works in place on one word of all codes at a time, so NumPy runs at memory speed.
        """
        distances, differing = np.zeros(codes.shape[1], np.uint8), np.empty_like(codes[0])
        for word in self.surest_words:
            np.bitwise_xor(codes[word], self.code[word], out=differing)
            differing &= self.masks[0, word]
            distances += np.bitwise_count(differing)
        return distances

    def distances(self, codes: Codes) -> NDArray[np.uint16]:
        """Return those over all words, in which a bit counts once for each tier that it is in."""
        differing = (codes ^ self.code[:, None]) & self.masks[..., None]
        return np.asarray(np.bitwise_count(differing).sum(axis=(0, 1), dtype=np.uint16))


def _words(bits: NDArray[np.bool_]) -> Codes:
    return np.packbits(bits, axis=-1).view("<u8")
