"""Learn from examples marked right and wrong."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...cache import Cache
from ...options.search import COUNT
from ..index.index import Index, Numbers
from ..vectors import Vectors, lengths, unit
from .ranking import distinct_places

_WHITENING, _RIDGE = 0.03, 0.5
_SPREAD_OVER, _NEIGHBOURS, _TRUST = 400, 8, 0.6
_precisions: Cache[Vectors] = Cache(1)


@dataclass(frozen=True)
class Feedback:
    """Ridge regression on centred unit `marks`, towards 1 for the right ones and 0 for the wrong.

    Directions in which the whole collection varies count for less. `unseen` is each mark's score
    by the other marks alone.
    """

    index: Index
    marks: Vectors
    answers: Vectors
    weights: Vectors
    unseen: Vectors

    @classmethod
    def fit(cls, index: Index, right: Vectors, wrong: Vectors) -> Feedback:
        marks = np.vstack([right, wrong])
        answers = (np.arange(len(marks)) < len(right)).astype(np.float32)
        duals = marks @ _precision(index)
        kernel = duals @ marks.T
        inverse = np.linalg.inv(kernel + _RIDGE * kernel.diagonal().mean() * np.eye(len(marks)))
        shares = inverse @ answers
        weights = (shares @ duals).astype(np.float32)
        unseen = (answers - shares / inverse.diagonal()).astype(np.float32)
        return cls(index, marks, answers, weights, unseen)

    def rank(self, count: int, among: Numbers | None) -> tuple[Numbers, Vectors]:
        """Rank by the regression, then let the marks spread among the best (Zhu et al. 2003)."""
        numbers, scores = distinct_places(
            self.index, lambda asked: self._nearest(asked, among), max(count, _SPREAD_OVER)
        )
        best = slice(_SPREAD_OVER)
        if len(numbers):
            floor = min(scores[best].min(), 0.5 * scores[0])
            scores = (scores - floor) / (np.quantile(scores[best], 0.95) - floor + 1e-6)
            scores = (1 - _TRUST) * scores.clip(max=1.2)
            scores[best] = self._spread(numbers[best], scores[best])
        order = np.argsort(-scores, kind="stable")[:count]
        return numbers[order], scores[order].clip(-1, 1)

    def threshold(self) -> float:
        """Cut between the weaker right marks and the stronger wrong ones, or else zero."""
        right, wrong = self.unseen[self.answers == 1], self.unseen[self.answers == 0]
        low = float(np.quantile(right, 0.2))
        high = float(np.quantile(wrong, 0.8)) if len(wrong) else 0
        # Marks come from the top of a ranking, and so score higher than matches at large.
        return max(0.75 * (low + high) / 2, 0.1)

    def matches(self, among: Numbers | None) -> tuple[Numbers, Vectors]:
        """Return every place whose regression score reaches the threshold."""
        threshold, count = self.threshold(), 1000

        def above(asked: int) -> tuple[Numbers, Vectors]:
            numbers, scores = self._nearest(asked, among)
            return numbers[scores >= threshold], scores[scores >= threshold]

        while len((found := distinct_places(self.index, above, count))[0]) == count < COUNT.high:
            count *= 10
        return found

    def _nearest(self, count: int, among: Numbers | None) -> tuple[Numbers, Vectors]:
        numbers, cosines = self.index.nearest(unit(self.weights), count, among)
        return numbers, cosines * lengths(self.weights)

    def _spread(self, numbers: Numbers, priors: Vectors) -> Vectors:
        vectors = np.vstack([self.marks, self.index.centred(self.index.embeddings(numbers))])
        likeness, marked = vectors @ vectors.T, len(self.marks)
        np.fill_diagonal(likeness, 0)
        cut = np.sort(likeness)[:, -min(_NEIGHBOURS, len(vectors)), None]
        links = np.where(likeness >= cut, likeness.clip(0) ** 3, 0)
        links = (links + links.T)[marked:]
        links *= _TRUST / (links.sum(axis=1, keepdims=True) + 1e-9)
        known = links[:, :marked] @ self.answers + priors
        spread = np.linalg.solve(np.eye(len(numbers)) - links[:, marked:], known)
        return np.asarray(spread, np.float32)


def _precision(index: Index) -> Vectors:
    def invert() -> Vectors:
        damped = np.eye(len(index.covariance)) + index.covariance / _WHITENING
        return np.asarray(np.linalg.inv(damped), np.float32)

    return _precisions.get(index, invert)
