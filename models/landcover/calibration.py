"""How much a classifier's word counts against the old map.

Cleaning leaves only the easy pixels to train on, so a classifier is surer than it should be, and
would "correct" every garden into a forest. All the old labels show what its word is worth.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import softmax

from ...imagery.classes import Codes
from .block import Mask, Planes, at, pick

_PIXELS_PER_CLASS = 2000
# The share of old labels taken to be wrong, whatever they look like.
_WRONG_SHARE = 0.1
# A new class must be three times as likely as the old, at the least.
_LEAST_LEAD = math.log(3)
# Classes are unmistakable if their medians lie this many median deviations apart, which still
# shows when a third of their labels are wrong.
_UNMISTAKABLE_GAP = 3
_CLEAR_ODDS, _MIN_CLEAR_SHARE = 16, 0.1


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
        for old, new in itertools.permutations(range(count), 2):
            if classes[old].size and classes[new].size:
                leads = (sharpness * (classes[n][new] - classes[n][old]) for n in (old, new))
                limits[old, new] = _limit(*leads)
        return cls(sharpness, limits.clip(_LEAST_LEAD))

    def is_change(self, lead: Planes) -> Mask:
        """Where the ground changed, a modest lead of the new class over the old is enough."""
        return lead > _LEAST_LEAD

    def is_error(self, lead: Planes, old: Codes, new: Codes) -> Mask:
        """Elsewhere, the lead must be one that pixels of the old class hardly ever show."""
        return lead > self.limits.take(old * len(self.limits) + new)


def _limit(on_old: Planes, on_new: Planes) -> float:
    """Find the limit from the leads of the new class on pixels of the old class, and on its own."""
    usual = [np.median(leads) for leads in (on_old, on_new)]
    spread = np.median(np.abs(on_old - usual[0])) + np.median(np.abs(on_new - usual[1]))
    if usual[1] - usual[0] > _UNMISTAKABLE_GAP * spread:
        return 0
    # Else take the lead from which the map itself has the new class far more often than the old.
    order = np.argsort(leads := np.concatenate([on_new, on_old]), kind="stable")
    is_new = order < len(on_new)
    weights = np.where(is_new, 1 / len(on_new), 1 / len(on_old))
    clear = isotonic_regression(is_new, weights=weights).x > _CLEAR_ODDS / (_CLEAR_ODDS + 1)
    is_common = weights[clear & is_new].sum() > _MIN_CLEAR_SHARE
    return float(leads[order][clear][0]) - 1e-4 if is_common else math.inf
