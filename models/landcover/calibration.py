"""Calibrate the classifier against the old map: how large must log odds be to change a label?

Cleaning leaves only easy pixels to train on, so the classifier is overconfident, and would relabel
every garden as forest. Its scale and thresholds are therefore fitted to all old labels. The
defaults were chosen on errors planted in the Raleigh map (docs/benchmarks.md).
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import softmax

from ...imagery.classes import Codes
from .block import Mask, Planes, pixels_at, sample_positions

# Caps the time of the fit, and gives common classes equal weight.
_PIXELS_PER_CLASS = 2000
# The share of old labels assumed to be random. It bounds the penalty for a wrong label, which would
# otherwise flatten all probabilities.
_LABEL_NOISE = 0.1
# A new class must be at least three times as likely as the old. Less finds more change, and also
# relabels more pixels that were right.
_MIN_LOG_ODDS = math.log(3)
# Two classes are separable if their medians are further apart than this many times the sum of their
# median absolute deviations. That still shows when a third of their labels are wrong.
_SEPARABLE_MADS = 3
# Between overlapping classes, the old map itself must favour the new class by these odds. Less
# corrects more errors of the old map, and overwrites more right labels.
_ERROR_ODDS = 16
# The share of the new class's own pixels that must reach those odds. Fewer may be a chance tail.
_MIN_RECALL = 0.1
# The grid searched, 0.1 to 1.5. It lies mostly below 1, since the classifier is overconfident.
_INVERSE_TEMPERATURES = [step / 20 for step in range(2, 31)]


@dataclass(frozen=True)
class Calibration:
    """Temperature scaling of the classifier's scores, and a threshold for each pair of classes.

    Scores are multiplied by `inverse_temperature`. `thresholds[old, new]` is the log odds of the
    new class against the old above which an old label counts as an error.
    """

    inverse_temperature: float
    thresholds: Planes

    @classmethod
    def fit(cls, scores: Planes, labels: Codes) -> Calibration:
        """Fit to (classes, rows, columns) log scores and (rows, columns) indices of old classes."""
        count = len(scores)
        classes = [
            pixels_at(scores, sample_positions(labels == index, _PIXELS_PER_CLASS))
            for index in range(count)
        ]

        def log_likelihood(inverse_temperature: float) -> float:
            probabilities = np.hstack(
                [softmax(inverse_temperature * x, axis=0)[index] for index, x in enumerate(classes)]
            )
            return float(np.log((1 - _LABEL_NOISE) * probabilities + _LABEL_NOISE / count).sum())

        inverse_temperature = max(_INVERSE_TEMPERATURES, key=log_likelihood)
        # Pair by pair, so that a mislabelled lake is corrected, but not suburb to forest.
        thresholds = np.full((count, count), np.inf, np.float32)
        for old, new in itertools.permutations(range(count), 2):
            if classes[old].size and classes[new].size:
                log_odds = (
                    inverse_temperature * (classes[n][new] - classes[n][old]) for n in (old, new)
                )
                thresholds[old, new] = _threshold(*log_odds)
        return cls(inverse_temperature, thresholds.clip(_MIN_LOG_ODDS))

    def is_change(self, log_odds: Planes) -> Mask:
        """Test the (n,) log odds of new against old class, for pixels on changed ground."""
        return log_odds > _MIN_LOG_ODDS

    def is_error(self, log_odds: Planes, old: Codes, new: Codes) -> Mask:
        """Test the (n,) log odds of the classes with the indices `new` against `old`.

        This is the stricter test, for ground that was not seen to change.
        """
        return log_odds > self.thresholds.take(old * len(self.thresholds) + new)


def _threshold(on_old: Planes, on_new: Planes) -> float:
    """Return the log odds above which a pixel of the old class is relabelled, or infinity.

    The arguments are the log odds of new against old, on the pixels mapped as the old class and on
    those mapped as the new.
    """
    medians = [np.median(log_odds) for log_odds in (on_old, on_new)]
    mads = np.median(np.abs(on_old - medians[0])) + np.median(np.abs(on_new - medians[1]))
    if medians[1] - medians[0] > _SEPARABLE_MADS * mads:
        return 0
    # Isotonic regression gives P(mapped as new | log odds), for classes of equal weight.
    order = np.argsort(log_odds := np.concatenate([on_new, on_old]), kind="stable")
    is_new = order < len(on_new)
    weights = np.where(is_new, 1 / len(on_new), 1 / len(on_old))
    decisive = isotonic_regression(is_new, weights=weights).x > _ERROR_ODDS / (_ERROR_ODDS + 1)
    is_common = weights[decisive & is_new].sum() > _MIN_RECALL
    # A hair lower, so that the first decisive value passes the strict comparison.
    return float(log_odds[order][decisive][0]) - 1e-4 if is_common else math.inf
