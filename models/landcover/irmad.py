"""Iteratively reweighted multivariate alteration detection (Nielsen 2007)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from ...errors import LandSiftError
from .block import LONG_CHUNK, Planes

Matrix = NDArray[np.float64]

# Run to convergence, the weights close in on ever fewer pixels and find change everywhere else.
_ITERATIONS = 8
# The floor of a MAD variate's standard deviation, where a canonical variate has 1. Two copies of
# one image would otherwise divide by zero.
_MIN_NOISE = 0.05


@dataclass(frozen=True)
class MadTransform:
    """Pairs of canonical variates, `before @ x - offsets[0]` and `after @ y - offsets[1]`.

    `before` and `after` are (pairs, bands), `offsets` (2, pairs, 1) and `correlations` (pairs, 1).
    On unchanged ground each variate has unit variance. No linear transform of either image's bands
    alters the variates, so gain, offset and sensor do not matter.
    """

    before: Planes
    after: Planes
    offsets: Planes
    correlations: Planes

    @classmethod
    def fit(cls, before: Planes, after: Planes) -> MadTransform:
        """Fit to two dates of (bands, n) pixels, reweighting by the probability of no change."""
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

    def chi_square(self, before: Planes, after: Planes) -> Planes:
        """Return the (n,) reduced chi-square of (bands, n) pixels, near 1 if unchanged.

        Unlike in Nielsen (2007), a pair contributes the smaller residual of regressing either
        variate on the other. Their plain difference grows with brightness when one date is noisier,
        and marks bright roofs.
        """
        # In chunks that stay in the cache.
        chunks = (np.s_[:, i : i + LONG_CHUNK] for i in range(0, before.shape[1], LONG_CHUNK))
        return np.concatenate([self._chi_square(before[chunk], after[chunk]) for chunk in chunks])

    def _chi_square(self, before: Planes, after: Planes) -> Planes:
        first, second = self.before @ before, self.after @ after
        first -= self.offsets[0]
        second -= self.offsets[1]
        forward, backward = second - self.correlations * first, first - self.correlations * second
        errors = np.minimum(np.square(forward, out=forward), np.square(backward, out=backward))
        variances = np.maximum(1 - self.correlations[:, 0] ** 2, _MIN_NOISE**2)
        return np.asarray((1 / (len(errors) * variances)) @ errors)


def _whitening(covariance: Matrix) -> Matrix:
    """Return the (rank, bands) matrix that whitens data of this (bands, bands) covariance.

    Constant and repeated bands, whose variance is only rounding error, are left out.
    """
    std = np.sqrt(covariance.diagonal())
    scale = np.divide(1, std, out=np.zeros_like(std), where=std > 1e-9)
    variances, directions = np.linalg.eigh(covariance * np.outer(scale, scale))
    if not (nonzero := variances > 1e-7).any():
        raise LandSiftError("An image has one value all over; choose one that shows the ground.")
    return np.asarray((directions[:, nonzero] / np.sqrt(variances[nonzero])).T * scale)
