"""How much a classifier's word counts against the old map.

Cleaning leaves only the easy pixels to train on, so a classifier is surer than it should be, and
would "correct" every garden into a forest. All the old labels show what its word is worth.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ...imagery.classes import Codes
from .block import Mask, Planes, at, pick

_PIXELS_PER_CLASS = 2000
# The share of old labels taken to be wrong, whatever they look like.
_WRONG_SHARE = 0.1
# How many times as likely as the old class a new one must be, at the least.
_ODDS_OF_CHANGE, _ODDS_OF_ERROR = 2, 3
_DEVIATIONS_OF_ERROR = 4


@dataclass(frozen=True)
class Calibration:
    """`sharpness` scales log-odds. `limits[old, new]` is the lead past which a label is wrong."""

    sharpness: float
    limits: Planes

    @classmethod
    def fit(cls, evidence: Planes, labels: Codes) -> Calibration:
        """Fit to (classes, rows, columns) log-odds and old labels that number those planes."""
        count = len(evidence)
        classes = [at(evidence, pick(labels == own, _PIXELS_PER_CLASS)) for own in range(count)]

        def likelihood(sharpness: float) -> float:
            shares = np.hstack(
                [softmax(sharpness * x, axis=0)[own] for own, x in enumerate(classes)]
            )
            return float(np.log((1 - _WRONG_SHARE) * shares + _WRONG_SHARE / count).sum())

        sharpness = max((step / 20 for step in range(2, 31)), key=likelihood)
        # Pair by pair, so that a mislabelled lake is mended while suburbs and forest stay mixed.
        limits = np.full((count, count), np.inf, np.float32)
        for own, pixels in enumerate(classes):
            if pixels.size:
                leads = sharpness * (pixels - pixels[own])
                usual = np.median(leads, axis=1)
                deviation = 1.4826 * np.median(np.abs(leads - usual[:, None]), axis=1)
                limits[own] = usual + _DEVIATIONS_OF_ERROR * deviation
        return cls(sharpness, limits.clip(math.log(_ODDS_OF_ERROR)))

    def is_change(self, lead: Planes) -> Mask:
        """Where the ground changed, a modest lead of the new class over the old is enough."""
        return lead > math.log(_ODDS_OF_CHANGE)

    def is_error(self, lead: Planes, old: Codes, new: Codes) -> Mask:
        """Elsewhere, the lead must lie far outside what pixels of the old class show."""
        return lead > self.limits.take(old * len(self.limits) + new)
