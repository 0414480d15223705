"""Iteratively reweighted multivariate alteration detection (Nielsen 2007)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from ...errors import LandSiftError
from .block import CHUNK, Planes

Matrix = NDArray[np.float64]

# Run to convergence, the weights close in on ever fewer pixels and find change everywhere else.
_ITERATIONS = 8
# In units of a variate's own spread. Two copies of one image would else divide by zero.
_MIN_NOISE = 0.05


@dataclass(frozen=True)
class MadTransform:
    """Pairs of canonical variates, `before @ x - offsets[0]` and `after @ y - offsets[1]`.

    Where nothing changed, each has unit variance and a pair has its `correlations`. No linear
    change of either image's bands alters them, so gain, offset and sensor do not matter.
    """

    before: Planes
    after: Planes
    offsets: Planes
    correlations: Planes

    @classmethod
    def fit(cls, before: Planes, after: Planes) -> MadTransform:
        """Fit to (bands, n) pixels, weighting them ever more towards those that look unchanged."""
        pixels, split = np.vstack([before, after]).astype(float), len(before)
        weights = np.ones(pixels.shape[1])
        for _ in range(_ITERATIONS):
            mean = pixels @ weights / weights.sum()
            centred = pixels - mean[:, None]
            covariance = (centred * weights) @ centred.T / weights.sum()
            first, second = (
                _whitening(covariance[:split, :split]),
                _whitening(covariance[split:, split:]),
            )
            left, correlations, right = np.linalg.svd(
                first @ covariance[:split, split:] @ second.T, full_matrices=False
            )
            first, second = left.T @ first, right @ second
            differences = first @ centred[:split] - second @ centred[split:]
            variances = np.maximum(2 * (1 - correlations), _MIN_NOISE**2)
            weights = chdtrc(len(first), (1 / variances) @ differences**2) + 1e-12
        offsets = np.stack([first @ mean[:split], second @ mean[split:]])[..., None]
        parts = (first, second, offsets, correlations[:, None])
        return cls(*(part.astype(np.float32) for part in parts))

    def strength(self, before: Planes, after: Planes) -> Planes:
        """Return the mean squared mad of (bands, n) pixels, about 1 where unchanged.

        A pair counts by the smaller error of predicting either variate from the other. Their
        plain difference grows with brightness when one date is noisier, and marks bright roofs.
        """
        # In pieces that stay in the cache.
        pieces = (np.s_[:, at : at + 4 * CHUNK] for at in range(0, before.shape[1], 4 * CHUNK))
        return np.concatenate([self._strength(before[piece], after[piece]) for piece in pieces])

    def _strength(self, before: Planes, after: Planes) -> Planes:
        first, second = self.before @ before, self.after @ after
        first -= self.offsets[0]
        second -= self.offsets[1]
        forward, backward = second - self.correlations * first, first - self.correlations * second
        errors = np.minimum(np.square(forward, out=forward), np.square(backward, out=backward))
        variances = np.maximum(1 - self.correlations[:, 0] ** 2, _MIN_NOISE**2)
        return np.asarray((1 / (len(errors) * variances)) @ errors)


def _whitening(covariance: Matrix) -> Matrix:
    """Leave out constant and repeated bands, which have no direction of their own."""
    spread = np.sqrt(covariance.diagonal())
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-9)
    variances, directions = np.linalg.eigh(covariance * np.outer(scale, scale))
    if not (real := variances > 1e-7).any():
        raise LandSiftError("An image has one value all over; choose one that shows the ground.")
    return np.asarray((directions[:, real] / np.sqrt(variances[real])).T * scale)
