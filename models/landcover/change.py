"""Step 3: where the ground changed between two dates."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace

import numpy as np

from ...errors import LandSiftError
from ...imagery.classes import NO_CLASS, Codes
from ...options.landcover import CHANGE_METHODS
from ...options.ranges import check_choice
from .block import Block, Mask, Planes, Sample, at, pick, smooth
from .irmad import MadTransform
from .otsu import Histogram

_MAX_SHIFT = 3
_RIM_PIXELS, _RIM_SHARE = 2, 0.75
HALO = _MAX_SHIFT + 1 + _RIM_PIXELS
_PIXELS = 60_000
_MIN_PIXELS = 100
# Otsu splits pure noise too, and follows a few extreme pixels. In medians of the magnitude:
_THRESHOLD_RANGE = (2, 3)


@dataclass(frozen=True)
class ChangeDetector:
    """Without `mad` it sums band differences. `shift` moves the later image, in pixels."""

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
        histogram = Histogram.of(magnitudes, trim=0.1)
        threshold = histogram.otsu()
        if detector.mad:
            usual = max(float(np.median(magnitudes)), 0.5)
            threshold = float(np.clip(threshold, *np.multiply(_THRESHOLD_RANGE, usual)))
        return replace(detector, threshold=max(threshold, 0), histogram=histogram)

    def describe(self) -> str:
        down, right = self.shift
        moved = f", with the later image moved {right} px right and {down} px down"
        return f"Change is a magnitude over {self.threshold:.3g}{moved if down or right else ''}"

    def magnitude(self, block: Block) -> Planes:
        """Return how much each pixel changed, or NaN where a date did not see it."""
        before, after = block.images["before"], block.images["after"]
        seen = before.valid & after.valid
        if self.mad is None:
            magnitude = np.abs(after.values - before.values).sum(axis=0)
        else:
            offset, size = _offset(self.shift, seen.shape[1]), seen.size
            here, there = (slice(max(step, 0), size + min(step, 0)) for step in (offset, -offset))
            strength = np.zeros(size, np.float32)
            strength[here] = self.mad.strength(at(before.values, here), at(after.values, there))
            strength[here] *= before.valid.ravel()[here] & after.valid.ravel()[there]
            magnitude = np.sqrt(smooth(strength.reshape(seen.shape)))
        return np.where(seen, magnitude, np.float32(np.nan))

    def mask(self, magnitude: Planes) -> Codes:
        """Return 1 for changed, 0 for unchanged and `NO_CLASS` for unseen."""
        changed = magnitude > self.threshold
        if self.mad:  # The rim of a change is weaker than its middle.
            weaker = magnitude > _RIM_SHARE * self.threshold
            for _ in range(_RIM_PIXELS):
                changed |= weaker & (smooth(changed.astype(np.float32)) > 0)
        return np.where(np.isnan(magnitude), np.int32(NO_CLASS), changed)


def _best_shift(sample: Sample) -> tuple[int, int]:
    before, after = sample.block.images["before"], sample.block.images["after"]
    places = pick(sample.even & before.valid & after.valid, _PIXELS // 3)
    earlier, misfits = at(before.values, places), {}
    steps = sorted(range(-_MAX_SHIFT, _MAX_SHIFT + 1), key=abs)  # On a tie, the least moves.
    for shift in itertools.product(steps, steps):
        sources = places - _offset(shift, sample.even.shape[1])
        misfits[shift] = _misfit(earlier, at(after.values, sources), after.valid.ravel()[sources])
    return min(misfits, key=misfits.__getitem__)


def _misfit(before: Planes, after: Planes, valid: Mask) -> float:
    """Return the log share of the later image's variance that the earlier leaves unexplained."""
    covariance, split = np.cov(np.vstack([before, after])[:, valid]), len(before)
    covariance += np.diag(covariance.diagonal() * 1e-6 + 1e-18)
    parts = (covariance, covariance[:split, :split], covariance[split:, split:])
    joint, first, second = (np.linalg.slogdet(part)[1] for part in parts)
    return float(joint - first - second)


def _fit_mad(sample: Sample, shift: tuple[int, int]) -> MadTransform:
    before, after = sample.block.images["before"], sample.block.images["after"]
    offset = _offset(shift, sample.even.shape[1])
    places = pick(sample.even & before.valid & np.roll(after.valid, offset), _PIXELS)
    return MadTransform.fit(at(before.values, places), at(after.values, places - offset))


def _offset(shift: tuple[int, int], width: int) -> int:
    """Flat, a shift is an offset and needs no copy. It is wrong only within the halo."""
    return shift[0] * width + shift[1]
