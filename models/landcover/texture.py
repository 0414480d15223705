"""The fine detail of an image. It shows where two dates match, whatever their light and sensor."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ...imagery.reader import Spectra
from .block import Planes, Sample, dilate, pixels_at, smooth
from .irmad import canonical_pairs

# Detail is what one pass of smoothing leaves of the noise, and three more would remove.
_BACKGROUND_PASSES = 3
# The side, in pixels, over which two dates' detail is correlated. Chance then gives about 0.1.
_AGREEMENT_WINDOW = 15
# The weaker canonical pairs hold mostly noise.
_AGREEMENT_PAIRS = 2
# Enough for the covariance of a dozen bands.
_FIT_PIXELS = 30_000


def detail(spectra: Spectra) -> Planes:
    """Return the band-passed (bands, rows, columns) values, and 0 near pixels without data."""
    blurred = smooth(spectra.values)
    blurred -= smooth(blurred, _BACKGROUND_PASSES)
    blurred *= smooth(spectra.valid.astype(np.float32), 1 + _BACKGROUND_PASSES) == 1
    return blurred


def evened(details: Planes) -> Planes:
    """Bring (bands, n) details to about one length, so that no few strong edges dominate."""
    spreads = details.std(axis=1, keepdims=True) + 1e-12
    return np.asarray(details / np.sqrt(np.square(details / spreads).mean(axis=0) + 0.1))


def agreement(sample: Sample, before: Spectra, after: Spectra) -> Planes:
    """Return the (rows, columns) local correlation of two dates' detail.

    It is high on stable ground, and near 0 under new water, cloud or buildings.
    """
    details, split = np.concatenate([detail(before), detail(after)]), len(before.values)
    positions = sample.draw(sample.even & before.valid & after.valid, _FIT_PIXELS)
    covariance = np.cov(evened(pixels_at(details, positions)))
    covariance += np.diag(0.01 * covariance.diagonal() + 1e-12)
    first, second, _ = canonical_pairs(covariance, split)
    then, now = (
        np.tensordot(weights[:_AGREEMENT_PAIRS].astype(np.float32), planes, 1)
        for weights, planes in ((first, details[:split]), (second, details[split:]))
    )
    shared, earlier, later = (
        ndimage.uniform_filter((a * b).sum(axis=0), _AGREEMENT_WINDOW)
        for a, b in ((then, now), (then, then), (now, now))
    )
    return np.asarray(shared / np.sqrt(np.maximum(earlier * later, 1e-12)))


def canonical_correlation(sample: Sample) -> float:
    """Return the highest canonical correlation of the two dates' smoothed values, or NaN."""
    before, after = sample.block.images["before"], sample.block.images["after"]
    positions = sample.draw(sample.even & ~dilate(~(before.valid & after.valid)), _FIT_PIXELS)
    pixels = np.vstack([pixels_at(smooth(date.values), positions) for date in (before, after)])
    if len(positions) <= len(pixels):
        return np.nan
    return float(next(iter(canonical_pairs(np.cov(pixels), len(before.values))[2]), np.nan))
