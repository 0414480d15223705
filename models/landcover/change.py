"""Step 3: where the ground changed between two dates.

The defaults were chosen on the labelled pixels of the Taizhou pair (docs/benchmarks.md).
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace

import numpy as np

from ...errors import LandSiftError
from ...imagery.classes import NO_CLASS, Codes
from ...options.landcover import CHANGE_METHODS
from ...options.ranges import check_choice
from .block import Block, Mask, Planes, Sample, pixels_at, sample_positions, smooth
from .irmad import MadTransform
from .otsu import TRIM_PERCENT, Histogram

# The largest misregistration searched, in pixels. The search tries (2 n + 1)² shifts.
_MAX_SHIFT = 3
# Hysteresis: the edge of a change is weaker than its middle, so a change grows by this many pixels
# into ground above this share of the threshold.
_GROWTH_PIXELS, _GROWTH_THRESHOLD = 2, 0.75
# The margin that a block needs, in pixels: for the shift, the smoothing and the growth.
HALO = _MAX_SHIFT + 1 + _GROWTH_PIXELS
# Caps the time of IR-MAD, which only has to estimate the covariance of the bands.
_FIT_PIXELS = 60_000
# Fewer for the shift, where a covariance is computed for each candidate.
_SHIFT_PIXELS = _FIT_PIXELS // 3
# Two dates of six bands have 78 covariances, which far fewer pixels would not determine.
_MIN_PIXELS = 100
# Otsu splits pure noise too, and follows a few extreme pixels, so its threshold is held between
# these multiples of the median magnitude.
_THRESHOLD_RANGE = (2, 3)
# Unchanged ground has a magnitude near 1. Between near copies of one image it is near 0, and
# without this floor the threshold would be too.
_MIN_MEDIAN = 0.5


@dataclass(frozen=True)
class ChangeDetector:
    """Thresholds the IR-MAD magnitude or, without `mad`, the sum of absolute band differences.

    `shift` registers the later image to the earlier, in pixels down and right.
    """

    mad: MadTransform | None
    shift: tuple[int, int] = (0, 0)
    threshold: float = np.inf
    histogram: Histogram | None = None

    @classmethod
    def fit(cls, sample: Sample, method: str) -> ChangeDetector:
        check_choice("change method", method, CHANGE_METHODS)
        before, after = sample.block.images["before"], sample.block.images["after"]
        if (sample.even & before.valid & after.valid).sum() < _MIN_PIXELS:
            raise LandSiftError(
                f"The inputs have under {_MIN_PIXELS} clear pixels in common; "
                "check their size, overlap, nodata values and cloud masks."
            )
        if method == "ir-mad":
            shift = _best_shift(sample)
            detector = cls(_fit_mad(sample, shift), shift)
        elif len(before.values) == len(after.values):
            detector = cls(None)
        else:
            raise LandSiftError("The images differ in their bands; use the method ir-mad.")
        magnitudes = detector.magnitude(sample.block)[sample.even]
        magnitudes = magnitudes[~np.isnan(magnitudes)]
        histogram = Histogram.of(magnitudes, trim=TRIM_PERCENT)
        threshold = histogram.otsu()
        if detector.mad:
            median = max(float(np.median(magnitudes)), _MIN_MEDIAN)
            threshold = float(np.clip(threshold, *np.multiply(_THRESHOLD_RANGE, median)))
        return replace(detector, threshold=max(threshold, 0), histogram=histogram)

    def describe(self) -> str:
        down, right = self.shift
        moved = f", with the later image moved {right} px right and {down} px down"
        return f"Change is a magnitude over {self.threshold:.3g}{moved if down or right else ''}"

    def magnitude(self, block: Block) -> Planes:
        """Return the (rows, columns) change magnitude, NaN where either date has no data.

        For IR-MAD it is the root of the smoothed reduced chi-square, about 1 where unchanged. For
        band differences it is in the images' units.
        """
        before, after = block.images["before"], block.images["after"]
        valid = before.valid & after.valid
        if self.mad is None:
            magnitude = np.abs(after.values - before.values).sum(axis=0)
        else:
            offset, size = _offset(self.shift, valid.shape[1]), valid.size
            in_before, in_after = (
                slice(max(step, 0), size + min(step, 0)) for step in (offset, -offset)
            )
            chi_square = np.zeros(size, np.float32)
            chi_square[in_before] = self.mad.chi_square(
                pixels_at(before.values, in_before), pixels_at(after.values, in_after)
            )
            chi_square[in_before] *= before.valid.ravel()[in_before] & after.valid.ravel()[in_after]
            magnitude = np.sqrt(smooth(chi_square.reshape(valid.shape)))
        return np.where(valid, magnitude, np.float32(np.nan))

    def mask(self, magnitude: Planes) -> Codes:
        """Turn magnitudes into codes: 1 for changed, 0 for unchanged and `NO_CLASS` for NaN."""
        changed = magnitude > self.threshold
        if self.mad:
            weaker = magnitude > _GROWTH_THRESHOLD * self.threshold
            for _ in range(_GROWTH_PIXELS):
                changed |= weaker & (smooth(changed.astype(np.float32)) > 0)
        return np.where(np.isnan(magnitude), np.int32(NO_CLASS), changed)


def _best_shift(sample: Sample) -> tuple[int, int]:
    """Return the shift (down, right), in pixels, at which the two dates agree best."""
    before, after = sample.block.images["before"], sample.block.images["after"]
    positions = sample_positions(sample.even & before.valid & after.valid, _SHIFT_PIXELS)
    earlier, costs = pixels_at(before.values, positions), {}
    steps = sorted(range(-_MAX_SHIFT, _MAX_SHIFT + 1), key=abs)  # Ties go to small shifts.
    for shift in itertools.product(steps, steps):
        sources = positions - _offset(shift, sample.even.shape[1])
        costs[shift] = _registration_cost(
            earlier, pixels_at(after.values, sources), after.valid.ravel()[sources]
        )
    return min(costs, key=costs.__getitem__)


def _registration_cost(before: Planes, after: Planes, valid: Mask) -> float:
    """Return the sum of log(1 - r²) over the canonical correlations r of two (bands, n) dates.

    The better they are registered, the lower it is.
    """
    covariance, split = np.cov(np.vstack([before, after])[:, valid]), len(before)
    # A tiny ridge keeps the determinant positive when a band is constant or repeated.
    covariance += np.diag(covariance.diagonal() * 1e-6 + 1e-18)
    parts = (covariance, covariance[:split, :split], covariance[split:, split:])
    joint, first, second = (np.linalg.slogdet(part)[1] for part in parts)
    return float(joint - first - second)


def _fit_mad(sample: Sample, shift: tuple[int, int]) -> MadTransform:
    before, after = sample.block.images["before"], sample.block.images["after"]
    offset = _offset(shift, sample.even.shape[1])
    positions = sample_positions(
        sample.even & before.valid & np.roll(after.valid, offset), _FIT_PIXELS
    )
    return MadTransform.fit(
        pixels_at(before.values, positions), pixels_at(after.values, positions - offset)
    )


def _offset(shift: tuple[int, int], width: int) -> int:
    """Return a shift as an offset in the flattened image. Rows wrap round only within the halo."""
    return shift[0] * width + shift[1]
