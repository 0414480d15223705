"""Relevance feedback: rank by the results that the user marked right and wrong.

The method was designed on ucmerced, resisc12 and eurosat. The threshold of Find all was chosen with
anomaly5 in view too (docs/benchmarks.md).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...cache import Cache
from ...options.search import COUNT
from ..index.index import Index, Numbers
from ..vectors import Vectors, lengths, unit
from .ranking import SIMILARITY_POWER, distinct_places

# The damped inverse covariance of the index last searched.
_precisions: Cache[Vectors] = Cache(1)
# Directions in which the collection has more variance than this, of a total of 1, are damped. Less
# whitens more, and amplifies noise.
_WHITENING = 0.03
# As a share of the kernel's mean diagonal. More tends to the mean of the right marks, and less fits
# each mark exactly.
_RIDGE = 0.5
# The best places, over which labels propagate. The solve takes time cubic in this.
_GRAPH_TILES = 400
# Edges per tile in that graph. More carry a mark further, also into other classes.
_NEIGHBOURS = 8
# The share of a tile's score that comes from its neighbours, and not from the regression.
_PROPAGATION = 0.6
# Regression scores are rescaled to the marks' range. 0 is the graph's worst score, or this share of
# its best if that is less. 1 is this quantile, and the cap keeps a few near copies from dominating.
_LOW_SCORE, _HIGH_QUANTILE, _MAX_PRIOR = 0.5, 0.95, 1.2
# The threshold starts midway between these quantiles of the marks, which ignore a stray mark.
_RIGHT_QUANTILE, _WRONG_QUANTILE = 0.2, 0.8
# Marks come from the top of a ranking, and so score higher than matches at large. Less trades
# precision for recall.
_THRESHOLD_FACTOR = 0.75
# An average tile scores about 0, so a threshold near that would match half of the index.
_MIN_THRESHOLD = 0.1


@dataclass(frozen=True)
class Feedback:
    """Ridge regression on (n, d) centred unit `marks`, with `targets` 1 if right and 0 if wrong.

    It is partly whitened: directions in which the collection varies count for less. `weights` is
    (d,), and `leave_one_out` is each mark's score when fitted to the other marks alone.
    """

    index: Index
    marks: Vectors
    targets: Vectors
    weights: Vectors
    leave_one_out: Vectors

    @classmethod
    def fit(cls, index: Index, right: Vectors, wrong: Vectors) -> Feedback:
        marks = np.vstack([right, wrong])
        targets = (np.arange(len(marks)) < len(right)).astype(np.float32)
        duals = marks @ _precision(index)
        kernel = duals @ marks.T
        inverse = np.linalg.inv(kernel + _RIDGE * kernel.diagonal().mean() * np.eye(len(marks)))
        coefficients = inverse @ targets
        weights = (coefficients @ duals).astype(np.float32)
        leave_one_out = (targets - coefficients / inverse.diagonal()).astype(np.float32)
        return cls(index, marks, targets, weights, leave_one_out)

    def rank(self, count: int, among: Numbers | None) -> tuple[Numbers, Vectors]:
        """Return the best `count` tiles and their scores.

        The regression ranks, and label propagation (Zhu et al. 2003) re-ranks the best.
        """
        numbers, scores = distinct_places(
            self.index, lambda wanted: self._nearest(wanted, among), max(count, _GRAPH_TILES)
        )
        best = slice(_GRAPH_TILES)
        if len(numbers):
            floor = min(scores[best].min(), _LOW_SCORE * scores[0])
            scores = (scores - floor) / (np.quantile(scores[best], _HIGH_QUANTILE) - floor + 1e-6)
            scores = (1 - _PROPAGATION) * scores.clip(max=_MAX_PRIOR)
            scores[best] = self._propagate(numbers[best], scores[best])
        order = np.argsort(-scores, kind="stable")[:count]
        return numbers[order], scores[order].clip(-1, 1)

    def threshold(self) -> float:
        """Return a score between the weaker right marks and the stronger wrong ones, if any."""
        right, wrong = self.leave_one_out[self.targets == 1], self.leave_one_out[self.targets == 0]
        low = float(np.quantile(right, _RIGHT_QUANTILE))
        high = float(np.quantile(wrong, _WRONG_QUANTILE)) if len(wrong) else 0
        return max(_THRESHOLD_FACTOR * (low + high) / 2, _MIN_THRESHOLD)

    def matches(self, among: Numbers | None) -> tuple[Numbers, Vectors]:
        """Return every place whose regression score reaches the threshold."""
        threshold, count = self.threshold(), 1000

        def above(wanted: int) -> tuple[Numbers, Vectors]:
            numbers, scores = self._nearest(wanted, among)
            return numbers[scores >= threshold], scores[scores >= threshold]

        while len((found := distinct_places(self.index, above, count))[0]) == count < COUNT.high:
            count *= 10
        return found

    def _nearest(self, count: int, among: Numbers | None) -> tuple[Numbers, Vectors]:
        numbers, cosines = self.index.nearest(unit(self.weights), count, among)
        return numbers, cosines * lengths(self.weights)

    def _propagate(self, numbers: Numbers, priors: Vectors) -> Vectors:
        """Return the (n,) scores of these tiles at the fixed point of label propagation."""
        vectors = np.vstack([self.marks, self.index.centred(self.index.embeddings(numbers))])
        similarity, marked = vectors @ vectors.T, len(self.marks)
        np.fill_diagonal(similarity, 0)
        kth = np.sort(similarity)[:, -min(_NEIGHBOURS, len(vectors)), None]
        affinity = np.where(similarity >= kth, similarity.clip(0) ** SIMILARITY_POWER, 0)
        affinity = (affinity + affinity.T)[marked:]
        affinity *= _PROPAGATION / (affinity.sum(axis=1, keepdims=True) + 1e-9)
        known = affinity[:, :marked] @ self.targets + priors
        propagated = np.linalg.solve(np.eye(len(numbers)) - affinity[:, marked:], known)
        return np.asarray(propagated, np.float32)


def _precision(index: Index) -> Vectors:
    def invert() -> Vectors:
        damped = np.eye(len(index.covariance)) + index.covariance / _WHITENING
        return np.asarray(np.linalg.inv(damped), np.float32)

    return _precisions.get(index, invert)
