"""Combine the sites' statistics into one classifier."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from ...progress import Progress, counted
from ..model_file import read_model
from ..scenes.statistics import Statistics
from .rules import Matrix, Rule, squared_distances
from .sites import Site, spread_rows


class Pool:
    """The sites' class means in one order. Their scatters are large, and are read when needed."""

    def __init__(
        self, sites: Sequence[Site], rows: Sequence[NDArray[np.intp]], progress: Progress
    ) -> None:
        self._sites, self._rows, self._progress = sites, rows, progress
        self._classes = 1 + max(own.max() for own in rows)
        self._counts, self._means = map(
            np.array, zip(*((s.counts, s.means) for s in self._each()), strict=True)
        )

    def exact(self, weights: Matrix) -> Statistics:
        """Pool as if each example of a site were there `weights` times."""
        return Statistics.pool(s.weighted(w) for s, w in zip(self._each(), weights, strict=True))

    def robust(self, rule: Rule) -> Statistics:
        """Apply `rule` to each class's means, and give all sites' scatters the same say."""
        means = [rule(self._means[held, n]) for n, held in enumerate(self._counts.T > 0)]
        scatter = sum(site.scatter / np.float32(site.counts.sum()) for site in self._each())
        counts = np.full(self._classes, len(self._sites) / self._classes)
        return Statistics(counts, np.array(means), np.asarray(scatter))

    def distances(self) -> Matrix:
        """Return the squared distances between the sites' mean features, class by class."""
        shares = self._counts / self._counts.sum(axis=1, keepdims=True)
        return squared_distances((shares[..., None] * self._means).reshape(len(shares), -1))

    def outliers(self) -> list[bool]:
        """Flag a site if a third of its classes look more like other classes elsewhere."""
        sums = self._counts[..., None] * self._means
        flags = []
        for counts, means, own in zip(self._counts, self._means, sums, strict=True):
            elsewhere = self._counts.sum(axis=0) - counts
            known = np.flatnonzero(elsewhere > 0)
            theirs = (sums.sum(axis=0) - own)[known] / elsewhere[known, None]
            shared = known[counts[known] > 0]
            odd = (
                known[cdist(means[shared], theirs).argmin(axis=1)] != shared if len(shared) else []
            )
            flags.append(len(self._sites) > 2 and bool(3 * np.sum(odd) >= max(len(odd), 1)))
        return flags

    def _each(self) -> Iterator[Statistics]:
        pairs = zip(self._sites, self._rows, strict=True)
        for site, rows in counted(pairs, len(self._sites), "files", self._progress):
            own = Statistics.read(read_model(site.file.path))
            counts, means = (
                spread_rows(part, rows, self._classes) for part in (own.counts, own.means)
            )
            yield Statistics(counts, means, own.scatter)
